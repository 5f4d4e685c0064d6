// Recomputes the digest of each section of a record. It follows the table of sections in docs/records.md.

import { create } from "@bufbuild/protobuf";
import type { Origin, Record as PbRecord } from "../gen/plimsoll/v1/record_pb.js";
import * as pb from "../gen/plimsoll/v1/run_pb.js";
import { digest, type Field, hash, hex, list, real } from "./digest.js";

/** A request, the ID that it was sent with, and its answer. */
export interface Exchange {
  requestId: string;
  request: pb.RunRequest;
  response: pb.RunResponse;
}

/** An answer's nested messages, with the zero value for each one that is absent. */
export function withDefaults(response: pb.RunResponse) {
  const result = create(pb.ResultSchema, response.result);
  return {
    result,
    stdout: create(pb.OutputSchema, result.stdout),
    stderr: create(pb.OutputSchema, result.stderr),
    error: create(pb.GuestErrorSchema, result.error),
    state: create(pb.StateSchema, response.state),
    evidence: create(pb.EvidenceSchema, response.evidence),
  };
}

/** The upload and the removals of a request. Only one that runs no code can have any. */
export function fileOperations({ payload }: pb.RunRequest): pb.WriteFiles {
  return payload.case === "writeFiles" ? payload.value : create(pb.WriteFilesSchema);
}

export function hasFileChanges({ files, filesTotal }: pb.Result): boolean {
  return files.length > 0 || filesTotal > 0n;
}

export function hasLastingCalls({ lasting, lastingTotal }: pb.Result): boolean {
  return lasting.length > 0 || lastingTotal > 0n;
}

export function hasDisplayTexts({ displays }: pb.Result): boolean {
  return displays.some(({ text }) => text !== "");
}

export function chainDigest(record: PbRecord): Promise<string> {
  return digest("chain", [record.sessionSha256, record.sequence, record.previousSha256]);
}

/** Undefined unless the record is a fork's first. */
export async function originDigest(record: PbRecord): Promise<string | undefined> {
  const origin = originOf(record);
  return origin && digest("origin", [origin.sessionSha256, origin.sequence, origin.recordSha256]);
}

/** Treats an empty origin as none, because the receipt does not tell the two apart. */
export function originOf({ origin }: { origin?: Origin | undefined }): Origin | undefined {
  return origin?.sessionSha256 || origin?.sequence || origin?.recordSha256 ? origin : undefined;
}

export function recordDigest(record: PbRecord): Promise<string> {
  return digest("record", list(record.sections.map(({ name, sha256 }) => [name, sha256])));
}

const payloadNames = {
  code: "code",
  writeFiles: "write_files",
  project: "project",
  trial: "trial",
  resume: "resume",
  rewind: "rewind",
};

/** The digest of every known section but `chain` and `origin`, or undefined for one that must be absent. */
export async function sectionDigests(exchange: Exchange): Promise<Map<string, string | undefined>> {
  const entries = Object.entries(sectionFields(exchange)).map(async ([name, fields]) => {
    const sha256 = fields ? await digest(name, await Promise.all(fields)) : undefined;
    return [name, sha256] as const;
  });
  return new Map(await Promise.all(entries));
}

/** A field, or the hash that will be one. WebCrypto hashes asynchronously. */
type Pending = Field | Promise<string>;

function callFields(call: pb.BrokeredCall): Field[] {
  const { grant, method, path, status, problem, sent, changes, requestSha256, responseSha256 } = call;
  return [grant, method, path, status, problem, sent, changes, requestSha256, responseSha256];
}

function pendingFields({ id, tool, input, approval }: pb.PendingCall): Pending[] {
  const fields = [id, tool, hash(input), approval !== undefined];
  if (!approval) return fields;
  const { grant, method, path, headers, body } = approval;
  return [...fields, grant, method, path, ...textList(headers), hash(body)];
}

function resumeFields({ sequence, cancel, answers }: pb.Resume): Pending[] {
  const answerFields = ({ id, answer }: pb.Answer): Pending[] => [
    id,
    hash(answer.case === "output" ? answer.value : ""),
    answer.case === "error" ? answer.value : "",
    answer.value === true,
    answer.value === false,
  ];
  return [sequence, cancel, ...list(answers.map(answerFields))];
}

function lastingFields({ sequence, tool, input, answered, api }: pb.LastingCall): Field[] {
  return [sequence, tool, input, answered, api !== undefined, ...(api ? callFields(api) : [])];
}

function fileChangeFields({ path, size, sha256, removed }: pb.FileChange): Field[] {
  return [path, size, sha256, removed];
}

function trialFields({ simulator, controller, scenarios, answerTimeoutMs }: pb.Trial): Pending[] {
  const { language, source } = create(pb.CodeSchema, controller);
  return [simulator, language, hash(source), answerTimeoutMs, ...list(scenarios.map(scenarioFields))];
}

/** The parameters are sorted by the UTF-8 bytes of their names, which is also the order of those bytes in hex. */
function scenarioFields({ parameters }: pb.Scenario): Field[] {
  const bytesOf = (name: string) => hex(new TextEncoder().encode(name));
  const sorted = Object.entries(parameters).sort(([a], [b]) => (bytesOf(a) < bytesOf(b) ? -1 : 1));
  return list(sorted.map(([name, value]) => [name, real(value)]));
}

function trialResultFields({ simulator, episodes }: pb.TrialResult): Field[] {
  const { name, sha256, parameters, state, observation, action, tickUs } = create(pb.SimulatorSchema, simulator);
  return [
    ...[name, sha256, ...[parameters, state, observation, action].flatMap(textList), tickUs],
    ...list(episodes.map((each) => [each.ending, each.ticks, real(each.score), each.fingerprint, each.problem])),
  ];
}

const textList = (texts: string[]) => list(texts.map((text) => [text]));

/** The fields of each section, in order. A section that this call must not have is false or undefined. */
function sectionFields({ requestId, request, response }: Exchange): Record<string, Pending[] | false | undefined> {
  const { result, stdout, stderr, error, state, evidence } = withDefaults(response);
  const { payload, files, grants, deterministic } = request;
  const { upload, remove } = fileOperations(request);
  const { displays, steps, artifacts, calls, callsTotal, streamed } = result;
  return {
    evidence: [response.provider, response.isolation, evidence.digest, ...textList(evidence.facts)],
    request: [requestId, request.minimumIsolation, request.timeoutMs, payload.case ? payloadNames[payload.case] : ""],
    "request.code": payload.case === "code" && [payload.value.language, hash(payload.value.source)],
    "request.deterministic": deterministic && [deterministic.seed, deterministic.clockMs],
    "request.files": files.length > 0 && list(files.map((file) => [file.path, hash(file.content)])),
    "request.grants": grants.length > 0 && textList(grants),
    "request.pausable": request.pausable && textList(request.pausable.tools),
    "request.project": payload.case === "project" && [payload.value.steps, payload.value.artifacts].flatMap(textList),
    "request.remove": remove.length > 0 && textList(remove),
    "request.restart": request.restart && [true],
    "request.resume": payload.case === "resume" && resumeFields(payload.value),
    "request.rewind": payload.case === "rewind" && [payload.value.toSequence ?? 0n, payload.value.allowFilesOnly],
    "request.trial": payload.case === "trial" && trialFields(payload.value),
    "request.upload": upload && [upload.path, upload.size, upload.sha256],
    result: [
      ...[result.outcome, result.exitCode, result.value, error.name, error.message, error.stack],
      ...[stdout, stderr].flatMap((output) => [output.totalBytes, output.sha256, hash(output.head), hash(output.tail)]),
    ],
    "result.artifacts":
      artifacts.length > 0 && list(artifacts.map(({ path, content, problem }) => [path, hash(content), problem])),
    "result.calls": (calls.length > 0 || callsTotal > 0n) && [callsTotal, ...list(calls.map(callFields))],
    "result.files": hasFileChanges(result) && [result.filesTotal, ...list(result.files.map(fileChangeFields))],
    "result.lasting": hasLastingCalls(result) && [result.lastingTotal, ...list(result.lasting.map(lastingFields))],
    "result.pending": result.pending.length > 0 && list(result.pending.map(pendingFields)),
    "result.steps": steps.length > 0 && list(steps.map(({ exitCode }) => [exitCode])),
    "result.displays": displays.length > 0 && list(displays.map((display) => [display.mimeType, hash(display.data)])),
    "result.texts": hasDisplayTexts(result) && textList(displays.map(({ text }) => text)),
    "result.trial": result.trial && trialResultFields(result.trial),
    state: [state.freshInterpreter, state.stateKept, state.filesPersist, state.rolledBack],
    streamed: streamed && [streamed.stdoutSha256, streamed.stderrSha256],
    timing: [result.startedUs, result.durationUs],
  };
}
