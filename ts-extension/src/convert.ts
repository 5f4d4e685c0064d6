// Converts the wire's messages to the plain objects of types.ts, with names in place of enums.

import { create } from "@bufbuild/protobuf";
import { languages, nameOf, outcomes, tierName } from "./enums.js";
import type { Origin, Record as PbRecord } from "./gen/plimsoll/v1/record_pb.js";
import type {
  Evidence,
  Output,
  BrokeredCall as PbCall,
  FileChange as PbFileChange,
  LastingCall as PbLastingCall,
  RunRequest,
  RunResponse,
} from "./gen/plimsoll/v1/run_pb.js";
import { type DescribeResponse, LimitsSchema } from "./gen/plimsoll/v1/service_pb.js";
import type {
  EarlierState as PbEarlierState,
  UnfinishedCall as PbUnfinishedCall,
  Session,
} from "./gen/plimsoll/v1/session_pb.js";
import { decodeKey } from "./key.js";
import { toAnswer, toPause, toPendingCall } from "./pause/wire.js";
import {
  fileOperations,
  hasDisplayTexts,
  hasFileChanges,
  hasLastingCalls,
  originOf,
  withDefaults,
} from "./record/sections.js";
import { isCut, outputText } from "./text.js";
import { toSimulator, toTrialResult } from "./trial.js";
import type {
  BrokeredCall,
  Checkpoint,
  Description,
  EarlierState,
  FileChange,
  LastingCall,
  Outcome,
  RawOutput,
  RunRecord,
  RunResult,
  SessionInfo,
  StoredRequest,
  UnfinishedCall,
} from "./types.js";

export function toResult(response: RunResponse, record: PbRecord): RunResult {
  const { result, stdout, stderr, error, state } = withDefaults(response);
  const raw = { stdout: toRawOutput(stdout), stderr: toRawOutput(stderr) };
  const { name, message, stack } = error;
  const { freshInterpreter, stateKept, filesPersist, rolledBack } = state;
  return {
    // An outcome that is too new to know is not a success.
    outcome: (nameOf(outcomes, result.outcome) ?? "error") as Outcome,
    exitCode: result.exitCode,
    value: result.value,
    // The receipt does not tell an empty error from none, so neither does the result.
    ...(name || message || stack ? { error: { name, message, stack } } : {}),
    stdout: outputText(raw.stdout),
    stderr: outputText(raw.stderr),
    truncated: isCut(raw.stdout) || isCut(raw.stderr),
    raw,
    displays: result.displays.map(({ mimeType, data }) => ({ mimeType, data })),
    ...(hasDisplayTexts(result) && { displayTexts: result.displays.map(({ text }) => text) }),
    steps: result.steps.map(({ exitCode }) => ({ exitCode })),
    artifacts: result.artifacts.map(({ path, content, problem }) => ({ path, content, ...(problem && { problem }) })),
    ...(result.trial && { trial: toTrialResult(result.trial) }),
    ...(hasFileChanges(result) && { files: result.files.map(toFileChange), filesTotal: Number(result.filesTotal) }),
    ...(result.pending.length > 0 && { pending: result.pending.map(toPendingCall) }),
    ...(hasLastingCalls(result) && {
      lasting: result.lasting.map(toLasting),
      lastingTotal: Number(result.lastingTotal),
    }),
    calls: result.calls.map(toCall),
    callsTotal: Number(result.callsTotal),
    durationMs: Number(result.durationUs) / 1000,
    state: { freshInterpreter, stateKept, filesPersist, rolledBack },
    provider: response.provider,
    isolation: tierName(response.isolation),
    evidence: toEvidence(response.evidence),
    requestId: response.requestId,
    record: toRecord(record),
  };
}

export function toRecord(record: PbRecord): RunRecord {
  const { sequence, previousSha256, recordSha256, sessionSha256, sections } = record;
  return {
    sequence: Number(sequence),
    previousSha256,
    recordSha256,
    sessionSha256,
    sections: sections.map(({ name, sha256 }) => ({ name, sha256 })),
    ...withOrigin(originOf(record)),
  };
}

function withOrigin(origin: Origin | undefined): { origin?: Checkpoint } {
  if (!origin) return {};
  const { sessionSha256, sequence, recordSha256 } = origin;
  return { origin: { sessionSha256, sequence: Number(sequence), recordSha256 } };
}

export function toSessionInfo(session: Session): SessionInfo {
  const { sessionId, key, user, attributes, minimumIsolation, grants } = session;
  return {
    id: sessionId,
    ...(key && { key: decodeKey(key) }),
    ...(user && { user }),
    ...(Object.keys(attributes).length > 0 && { attributes }),
    ...(minimumIsolation > 0 && { minimumIsolation: tierName(minimumIsolation) }),
    grants,
    createdMs: Number(session.createdUs / 1000n),
    lastUsedMs: Number(session.lastUsedUs / 1000n),
    sequence: Number(session.sequence),
    storedBytes: Number(session.storedBytes),
    ...withOrigin(originOf(session)),
    ...(session.pause && { pause: toPause(session.pause) }),
    ...(session.earlierStates.length > 0 && { earlierStates: session.earlierStates.map(toEarlierState) }),
  };
}

export function toUnfinishedCall({ requestId, running, code, codeTruncated }: PbUnfinishedCall): UnfinishedCall {
  return {
    requestId,
    running,
    ...(code && { code: code.source, language: nameOf(languages, code.language), codeTruncated }),
  };
}

export function toEarlierState({ sequence, exact }: PbEarlierState): EarlierState {
  return { sequence: Number(sequence), exact };
}

export function toStoredRequest(request: RunRequest): StoredRequest {
  const { payload, files, grants, timeoutMs, minimumIsolation, deterministic } = request;
  const { upload, remove } = fileOperations(request);
  return {
    ...(deterministic && { deterministic: { seed: deterministic.seed, clockMs: Number(deterministic.clockMs) } }),
    ...(payload.case === "code" && { code: payload.value.source, language: nameOf(languages, payload.value.language) }),
    ...(request.restart && { restart: true }),
    ...(request.pausable && { tools: request.pausable.tools }),
    ...(payload.case === "resume" && {
      resume: { cancel: payload.value.cancel, answers: payload.value.answers.map(toAnswer) },
    }),
    ...(payload.case === "rewind" && {
      rewind: { toSequence: Number(payload.value.toSequence ?? 0n), allowFilesOnly: payload.value.allowFilesOnly },
    }),
    ...(payload.case === "project" && { steps: payload.value.steps, artifacts: payload.value.artifacts }),
    files: Object.fromEntries(files.map(({ path, content }) => [path, content])),
    ...(upload && { upload: { path: upload.path, size: Number(upload.size), sha256: upload.sha256 } }),
    ...(remove.length > 0 && { remove }),
    grants,
    ...(timeoutMs > 0 && { timeoutMs }),
    ...(minimumIsolation > 0 && { minimumIsolation: tierName(minimumIsolation) }),
  };
}

function toPackages(packages: DescribeResponse["packages"]): Description["packages"] {
  return packages.flatMap(({ name, version, language: number }) => {
    const language = nameOf(languages, number);
    return language ? { language, name, version } : [];
  });
}

/** Leaves out languages that are too new for this client to ask for. */
export function toDescription(answer: DescribeResponse): Description {
  const limits = create(LimitsSchema, answer.limits);
  return {
    provider: answer.provider,
    ...(answer.isolation > 0 && { isolation: tierName(answer.isolation) }),
    evidence: toEvidence(answer.evidence),
    ...(answer.minimumIsolation > 0 && { minimumIsolation: tierName(answer.minimumIsolation) }),
    caller: answer.caller,
    sessions: answer.sessions,
    durable: answer.durable,
    snapshots: answer.snapshots,
    projects: answer.projects,
    deterministic: answer.deterministic,
    restart: answer.restart,
    checkpoints: answer.checkpoints,
    pauses: answer.pauses,
    earlierStates: limits.earlierStates,
    simulators: answer.simulators.map(toSimulator),
    languages: answer.languages.flatMap((language) => nameOf(languages, language) ?? []),
    packages: toPackages(answer.packages),
    mainPackages: toPackages(answer.packages.filter(({ supporting }) => !supporting)),
    grants: answer.grants.map(
      ({ name, description, allowInSessions, routes, declarations, credentialFromRequest, approvals }) => ({
        name,
        description,
        allowInSessions,
        routes,
        declarations,
        ...(credentialFromRequest && { credentialFromRequest }),
        ...(approvals && { approvals }),
      }),
    ),
    limits: {
      sourceBytes: Number(limits.sourceBytes),
      files: limits.files,
      fileBytes: Number(limits.fileBytes),
      outputBytes: Number(limits.outputBytes),
      defaultTimeoutMs: limits.defaultTimeoutMs,
      maxTimeoutMs: limits.maxTimeoutMs,
      memoryBytes: Number(limits.memoryBytes),
      diskBytes: Number(limits.diskBytes),
      concurrentRuns: limits.concurrentRuns,
      sessionsPerCaller: limits.sessionsPerCaller,
      sessionExpiryMs: Number(limits.sessionExpiryMs),
      sessionsPerUser: limits.sessionsPerUser,
      storedBytesPerCaller: Number(limits.storedBytesPerCaller),
      storedBytesPerUser: Number(limits.storedBytesPerUser),
      sleepAfterMs: Number(limits.sleepAfterMs),
      releaseAfterMs: Number(limits.releaseAfterMs),
    },
  };
}

function toCall(call: PbCall): BrokeredCall {
  const { grant, method, path, status, problem, sent, changes, requestSha256, responseSha256 } = call;
  return { grant, method, path, status, ...(problem && { problem }), sent, changes, requestSha256, responseSha256 };
}

function toLasting({ sequence, api, tool, input, answered }: PbLastingCall): LastingCall {
  return { sequence: Number(sequence), ...(api ? { api: toCall(api) } : { tool, input, answered }) };
}

function toFileChange({ path, size, sha256, removed }: PbFileChange): FileChange {
  return { path, size: Number(size), sha256, removed };
}

function toRawOutput({ head, tail, totalBytes }: Output): RawOutput {
  return { head, tail, totalBytes: Number(totalBytes) };
}

function toEvidence(evidence: Evidence | undefined): RunResult["evidence"] {
  return { digest: evidence?.digest ?? "", facts: evidence?.facts ?? [] };
}
