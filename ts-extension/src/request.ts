import { create } from "@bufbuild/protobuf";
import { protocol } from "./connection.js";
import { languages } from "./enums.js";
import { type RunRequest, RunRequestSchema } from "./gen/plimsoll/v1/run_pb.js";
import type { Files, ProjectOptions, RunOptions } from "./types.js";
import {
  demand,
  floorOf,
  grantNames,
  oneOf,
  onlyOptions,
  optionalSignal,
  positiveInteger,
  textList,
  wellFormed,
} from "./validate.js";

export function codeRequest(options: RunOptions): RunRequest {
  const request = commonPart(options, ["code", "language"]);
  const { code, language = "javascript" } = options;
  const value = { language: oneOf("language", languages, language), source: wellFormed("code", code) };
  return create(RunRequestSchema, { ...request, payload: { case: "code", value } });
}

export function projectRequest(options: ProjectOptions): RunRequest {
  const request = commonPart(options, ["steps", "artifacts"]);
  const value = { steps: textList("steps", options.steps), artifacts: textList("artifacts", options.artifacts ?? []) };
  return create(RunRequestSchema, { ...request, payload: { case: "project", value } });
}

function commonPart<T extends RunOptions | ProjectOptions>(options: T, own: (keyof T & string)[]) {
  onlyOptions(options, [...own, "files", "timeoutMs", "minimumIsolation", "grants", "signal", "onOutput"]);
  const { files = {}, timeoutMs, minimumIsolation, signal, onOutput } = options;
  optionalSignal(signal);
  demand(onOutput === undefined || typeof onOutput === "function", "onOutput must be a function");
  return {
    protocol,
    minimumIsolation: floorOf(minimumIsolation),
    timeoutMs: positiveInteger("timeoutMs", timeoutMs),
    files: fileList(files),
    grants: grantNames(options.grants),
  };
}

export function writeFilesRequest(files: Files): RunRequest {
  return create(RunRequestSchema, { protocol, files: fileList(files), payload: { case: "writeFiles", value: {} } });
}

function fileList(files: Files) {
  // A Map would otherwise pass as no files at all.
  demand(
    typeof files === "object" && files !== null && !(Symbol.iterator in files),
    "files must be an object of contents by path",
  );
  return Object.entries(files).map(([path, content]) => ({
    path: wellFormed("a file's path", path),
    content: fileBytes(content),
  }));
}

function fileBytes(content: string | Uint8Array): Uint8Array {
  if (typeof content === "string") return new TextEncoder().encode(wellFormed("a file's text", content));
  demand(content instanceof Uint8Array, "a file's content must be a string or a Uint8Array");
  // The bytes are sent and hashed later, by when the caller may have reused its buffer.
  return new Uint8Array(content);
}
