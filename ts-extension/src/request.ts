// Checks a caller's options, and builds the wire's request from them.

import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { credentialsOf } from "./access.js";
import { protocol } from "./connection.js";
import { languages } from "./enums.js";
import { PausableSchema, type RunRequest, RunRequestSchema, type WriteFilesSchema } from "./gen/plimsoll/v1/run_pb.js";
import type { PausableOptions, ResumeOptions } from "./pause/types.js";
import { fromResume } from "./pause/wire.js";
import { fromTrial } from "./trial.js";
import type { Files, ProjectOptions, RewindOptions, RunOptions, TrialOptions } from "./types.js";
import {
  floorOf,
  grantNames,
  oneOf,
  onlyOptions,
  optionalFlag,
  optionalFunction,
  optionalSignal,
  positiveInteger,
  refuseUnless,
  textList,
  wellFormed,
} from "./validate.js";

export function codeRequest(options: RunOptions): RunRequest {
  const request = commonFields(options, [
    "code",
    "language",
    "restart",
    "deterministic",
    "files",
    "grants",
    "credentials",
  ]);
  const { code, language = "javascript" } = options;
  const value = { language: oneOf("language", languages, language), source: wellFormed("code", code) };
  return create(RunRequestSchema, {
    ...request,
    restart: optionalFlag("restart", options.restart),
    deterministic: deterministicField(options),
    payload: { case: "code", value },
  });
}

export function pausableRequest(options: PausableOptions): RunRequest {
  const { tools = [], ...cell } = { ...options };
  return { ...codeRequest(cell), pausable: create(PausableSchema, { tools: textList("tools", tools) }) };
}

export function resumeRequest(options: ResumeOptions): RunRequest {
  onlyOptions(options, ["sequence", "answers", "cancel", "credentials", "signal", "onOutput"]);
  const { credentials, signal, onOutput } = options;
  const request = commonFields({ credentials, signal, onOutput }, ["credentials"]);
  return create(RunRequestSchema, { ...request, payload: { case: "resume", value: fromResume(options) } });
}

export function rewindRequest(options: RewindOptions): RunRequest {
  onlyOptions(options, ["toSequence", "allowFilesOnly", "signal"]);
  optionalSignal(options.signal);
  const value = {
    toSequence: stateSequence("toSequence", options.toSequence),
    allowFilesOnly: optionalFlag("allowFilesOnly", options.allowFilesOnly),
  };
  return create(RunRequestSchema, { protocol, payload: { case: "rewind", value } });
}

/** Checks the sequence that names a state. Unlike a record's, it can be zero. */
export function stateSequence(name: string, sequence: number): bigint {
  refuseUnless(Number.isSafeInteger(sequence) && sequence >= 0, `${name} must be a whole number, from 0`);
  return BigInt(sequence);
}

function deterministicField({ deterministic }: RunOptions) {
  if (deterministic === undefined) return undefined;
  onlyOptions(deterministic, ["seed", "clockMs"]);
  const { seed, clockMs } = deterministic;
  const isWhole = typeof seed === "bigint" || Number.isSafeInteger(seed);
  refuseUnless(isWhole && seed >= 0 && seed < 2n ** 64n, "seed must be a whole number of at most 64 bits");
  refuseUnless(Number.isSafeInteger(clockMs), "clockMs must be a whole number");
  return { seed: BigInt(seed), clockMs: BigInt(clockMs) };
}

export function trialRequest(options: TrialOptions): RunRequest {
  const request = commonFields(options, ["simulator", "controller", "language", "scenarios", "answerTimeoutMs"]);
  return create(RunRequestSchema, { ...request, payload: { case: "trial", value: fromTrial(options) } });
}

export function projectRequest(options: ProjectOptions): RunRequest {
  const request = commonFields(options, ["steps", "artifacts", "files", "grants", "credentials"]);
  const value = { steps: textList("steps", options.steps), artifacts: textList("artifacts", options.artifacts ?? []) };
  return create(RunRequestSchema, { ...request, payload: { case: "project", value } });
}

/** Builds the fields that every kind of request has. `otherOptions` names the options that this kind also takes. */
function commonFields<T extends Omit<RunOptions, "code">>(options: T, otherOptions: (keyof T & string)[]) {
  onlyOptions(options, [...otherOptions, "timeoutMs", "minimumIsolation", "signal", "onOutput"]);
  const { files = {}, timeoutMs, minimumIsolation, signal, onOutput } = options;
  optionalSignal(signal);
  optionalFunction("onOutput", onOutput);
  return {
    protocol,
    minimumIsolation: floorOf(minimumIsolation),
    timeoutMs: positiveInteger("timeoutMs", timeoutMs),
    files: fileList(files),
    grants: grantNames(options.grants),
    credentials: credentialsOf(options.credentials ?? {}),
  };
}

/** Builds a request that runs no code. `value` has its upload or its removals. */
export function writeFilesRequest(files: Files, value: MessageInitShape<typeof WriteFilesSchema> = {}): RunRequest {
  return create(RunRequestSchema, { protocol, files: fileList(files), payload: { case: "writeFiles", value } });
}

function fileList(files: Files) {
  // A Map would otherwise pass as no files at all.
  refuseUnless(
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
  refuseUnless(content instanceof Uint8Array, "a file's content must be a string or a Uint8Array");
  // The bytes are sent and hashed later, by when the caller may have reused its buffer.
  return new Uint8Array(content);
}
