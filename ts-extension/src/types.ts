// The client's public types.

import type { AccessOptions, Attributes, Credentials } from "./access.js";
import type { Answer, Pause, PendingCall } from "./pause/types.js";

/** A tier: how strongly the sandbox isolates the code. They are listed weakest first. */
export type Isolation = "process" | "container" | "kernel" | "vm";

export type Language = "javascript" | "typescript" | "python";

/**
 * How a call ended. `lost` means that the sandbox or the daemon failed after it had received the code. A cell that was
 * allowed to pause can also give `"paused"`, which `isPaused` tells.
 */
export type Outcome = "ok" | "error" | "timeout" | "out_of_memory" | "interrupted" | "lost";

/** File contents by path, relative to the work directory. Text is written as UTF-8. */
export type Files = Readonly<Record<string, string | Uint8Array>>;

/** Names a session among the caller's own. Different tuples never share a session, and `["a"]` is `"a"`. */
export type SessionKey = string | readonly string[];

export interface PlimsollOptions {
  /** Default: `PLIMSOLL_URL`, or else `http://127.0.0.1:8750`. */
  url?: string | undefined;
  /** Default: `PLIMSOLL_TOKEN`. A function is asked before each call, so that a page can renew its session token. */
  token?: string | (() => string) | undefined;
  /** Allows plain HTTP beyond loopback, where anyone on the path can read the token and forge receipts. */
  allowInsecureHttp?: boolean | undefined;
  /** Replaces the global `fetch`, for example to trust a private certificate authority. */
  fetch?: typeof globalThis.fetch | undefined;
  /**
   * How long a call about a session keeps trying to reach a daemon that is down or shutting down. Default: 60,000, or
   * 3,000 until the daemon has answered once. With 0 nothing is sent twice.
   */
  reconnectMs?: number | undefined;
  /** How long a call keeps being sent again after `capacity` refusals, with the pauses that they advise. Default: 60,000. */
  busyWaitMs?: number | undefined;
  /** Gets each call that has been checked, and is awaited. If it throws, the call rejects with `MayHaveRunError`. */
  onCall?: ((call: CheckedCall) => unknown) | undefined;
  /** Asked before each request for the W3C `traceparent` of the active span, which the daemon's spans then follow. */
  traceparent?: (() => string | undefined) | undefined;
}

/** A call in protobuf's JSON form, as `verifyAnswer` and a bundle take it. The request has the session's ID, and no credentials. */
export interface CheckedCall {
  requestId: string;
  request: unknown;
  response: unknown;
}

/** One cell of code to run. */
export interface RunOptions {
  code: string;
  /** Default: `javascript`. */
  language?: Language | undefined;
  /** Runs the cell in a new interpreter for its language. The old one's variables go, and the files stay. */
  restart?: boolean | undefined;
  /** Fixes the cell's randomness, and where its clock starts in Unix milliseconds. Only the wasm provider can. */
  deterministic?: { seed: number | bigint; clockMs: number } | undefined;
  /** Written to the work directory before the code runs. */
  files?: Files | undefined;
  /** The time limit. Default: the daemon's. Time spent waiting for a turn is not counted. */
  timeoutMs?: number | undefined;
  /** Below this tier nothing runs. It can raise a session's floor for one call, and never lowers it. */
  minimumIsolation?: Isolation | undefined;
  /** The APIs that the code may call. Default: none, or in a session those that it was opened with. */
  grants?: readonly string[] | undefined;
  /** The end user's secret for each of those grants that takes one from the request. No receipt covers them. */
  credentials?: Credentials | undefined;
  /** In a session, interrupts the code and the call resolves as usual. Outside one, hangs up and the call rejects. */
  signal?: AbortSignal | undefined;
  /** Receives output as it happens, so before it can be verified. It is not awaited. */
  onOutput?: ((chunk: OutputChunk) => void) | undefined;
}

/** Shell commands to run in the work directory. In a session they leave the interpreters as they are. */
export interface ProjectOptions extends Omit<RunOptions, "code" | "language" | "deterministic"> {
  restart?: never;
  /** Each is run by `sh -c`, in order, until one fails. */
  steps: string[];
  /** The paths of the files to return, even if a step fails. */
  artifacts?: string[] | undefined;
}

/** A controller to run against a simulator, once for each scenario. */
export interface TrialOptions extends Omit<RunOptions, "code" | "deterministic" | "files" | "grants"> {
  credentials?: never;
  restart?: never;
  /** The name of one that `describe` lists. */
  simulator: string;
  /** Source that defines `control(observation)`. */
  controller: string;
  /** Each sets some of the simulator's parameters. The controller cannot read them. */
  scenarios: readonly Readonly<Record<string, number>>[];
  /** The time limit for each answer. Default: 1,000. */
  answerTimeoutMs?: number | undefined;
}

/** A simulated system that a trial can grade a controller on. See docs/trials.md. */
export interface Simulator {
  name: string;
  /** The hash of its WebAssembly module. */
  sha256: string;
  parameters: string[];
  /** The names of the values that a trajectory records. */
  state: string[];
  /** The names of the values that the controller is shown. */
  observation: string[];
  /** The names of the values that the controller answers with. */
  action: string[];
  /** The simulated time between two answers. */
  tickMs: number;
}

export interface TrialResult {
  simulator: Simulator;
  /**
   * In the order of the scenarios. They stop short if the call did. The artifact of the same index is the trajectory.
   */
  episodes: {
    /** `failed` if the simulator ended it early, and `faulted` if the controller threw, stalled or gave no action. */
    ending: "completed" | "failed" | "faulted";
    ticks: number;
    score: number;
    /** The hash of the trajectory. */
    fingerprint: string;
    problem?: string;
  }[];
}

/** A piece of live output. It is verified only when its call ends. */
export interface OutputChunk {
  stream: "stdout" | "stderr";
  bytes: Uint8Array;
  /** Whole characters only: one that is split between chunks comes with its last byte. */
  text: string;
}

/**
 * One stream as the daemon kept it. A stream within the limit is all in `head`. Of a longer one, `head` has the first
 * bytes and `tail` the last.
 */
export interface RawOutput {
  head: Uint8Array;
  tail: Uint8Array;
  totalBytes: number;
}

/** A call's receipt. It is plain JSON. */
export interface RunRecord {
  /** The place in the session's chain, from 1. Zero outside a session. */
  sequence: number;
  previousSha256: string;
  recordSha256: string;
  sessionSha256: string;
  sections: { name: string; sha256: string }[];
  /** In a fork's first record, the record that it was copied at. Its `sequence` is 0 if there was none yet. */
  origin?: Checkpoint;
}

/** Names one record of one session. Any `RunRecord` can be used as a checkpoint. */
export interface Checkpoint {
  sessionSha256: string;
  sequence: number;
  recordSha256: string;
}

/** One call that code made to a granted API, allowed or refused, without its bodies. */
export interface BrokeredCall {
  /** The name of the grant. Empty if the call matched none. */
  grant: string;
  method: string;
  /** The path with its query, cut to 1 KiB. */
  path: string;
  /** The API's HTTP status, or zero if it gave none. */
  status: number;
  /** Why the code got no answer. Absent if it got one, whatever the status. */
  problem?: string;
  /** The API may have received the call. */
  sent: boolean;
  /** The call is of a kind that changes something. No rollback undoes one that was sent. */
  changes: boolean;
  /** The hash of the method, a space, the whole path, a newline and the body. */
  requestSha256: string;
  /** The hash of the body that the code was given. Empty if it got none. */
  responseSha256: string;
}

/** A regular file that code made, changed or removed. */
export interface FileChange {
  path: string;
  /** Zero if the file was removed. */
  size: number;
  /** The hash of the whole content. Empty if the file was removed. */
  sha256: string;
  removed: boolean;
}

/** A verified answer. Code that throws or times out is a result too: see `outcome`. */
export interface RunResult {
  outcome: Outcome;
  exitCode: number;
  /** The last expression, printed. Empty if there is none. */
  value: string;
  error?: { name: string; message: string; stack: string };
  /** The stream as text, with `[... N bytes cut ...]` in place of what the daemon did not keep. */
  stdout: string;
  stderr: string;
  /** Whether either stream was cut. */
  truncated: boolean;
  raw: { stdout: RawOutput; stderr: RawOutput };
  displays: { mimeType: string; data: Uint8Array }[];
  /** Each display as plain text, or "" for one that has none. Present if any has it, as a table does. */
  displayTexts?: string[];
  /** One for each step of a project that was started. */
  steps: { exitCode: number }[];
  /** One for each path that a project named. `problem` says why one has no content. */
  artifacts: { path: string; content: Uint8Array; problem?: string }[];
  trial?: TrialResult;
  /** In a session, what the code did to the work directory, sorted by path. Absent if it did nothing. */
  files?: FileChange[];
  /** How many such files there are. Those past `limits.files` are only counted here. */
  filesTotal?: number;
  /** What a paused cell waits for, in the order that it asked. */
  pending?: PendingCall[];
  /** The calls that a rewind could not undo, in the order that they were made. */
  lasting?: LastingCall[];
  /** Counts them. Those past the limit on files are not listed. */
  lastingTotal?: number;
  /** The code's API calls, in the order that it made them. */
  calls: BrokeredCall[];
  /** How many API calls the code made. Refusals long after a budget was spent are only counted here. */
  callsTotal: number;
  durationMs: number;
  state: {
    /** The call started with no earlier variables. */
    freshInterpreter: boolean;
    /** The variables are there for the next call. */
    stateKept: boolean;
    /** The work directory is there for the next call. */
    filesPersist: boolean;
    /** Variables and files went back to how they were before this call. */
    rolledBack: boolean;
  };
  provider: string;
  isolation: Isolation;
  /** The evidence for the tier: the engine's or image's digest, and what the daemon's start-up run showed. */
  evidence: { digest: string; facts: string[] };
  requestId: string;
  record: RunRecord;
}

/** An API that the operator lets a caller's code use. */
export interface Grant {
  name: string;
  description: string;
  allowInSessions: boolean;
  /** Each like `GET /orders?status&page`. */
  routes: string[];
  /** TypeScript that tells a model how to call it. It may be empty. */
  declarations: string;
  /** Set if a call that names it must bring its credential. */
  credentialFromRequest?: true;
  /** Set if some of its routes need approval, and so work only in a cell that can pause. */
  approvals?: true;
}

/** What a daemon says of itself. No receipt covers it: use a floor to require a tier. */
export interface Description {
  provider: string;
  /** Absent if the daemon runs nothing. */
  isolation?: Isolation;
  evidence: RunResult["evidence"];
  /** The operator's floor for this caller. */
  minimumIsolation?: Isolation;
  /** The name that the token belongs to. */
  caller: string;
  /** Whether `openSession` works. */
  sessions: boolean;
  /** Whether sessions outlive the daemon. */
  durable: boolean;
  /** Whether their variables are stored too, and so are forked. Otherwise only their files are. */
  snapshots: boolean;
  /** Whether `runProject` works. */
  projects: boolean;
  /** Whether a cell can be `deterministic`. */
  deterministic: boolean;
  /** Whether a cell can `restart` its interpreter. */
  restart?: boolean;
  /** Whether a session's variables are stored soon after each call, so that they survive sleep. A fork gets Python's. */
  checkpoints?: boolean;
  /** Whether a session's cell can pause, for a tool or an approval. */
  pauses?: boolean;
  /** What `runTrial` can be run on. */
  simulators: Simulator[];
  languages: Language[];
  /** What code can import. A built-in module has an empty version. */
  packages: { language: Language; name: string; version: string }[];
  /** Those of them that are worth telling a model of. */
  mainPackages?: Description["packages"];
  /** The grants that this caller may use. */
  grants: Grant[];
  /** The most earlier states that a session keeps. */
  earlierStates?: number;
  limits: {
    sourceBytes: number;
    files: number;
    fileBytes: number;
    outputBytes: number;
    defaultTimeoutMs: number;
    maxTimeoutMs: number;
    memoryBytes: number;
    diskBytes: number;
    concurrentRuns: number;
    sessionsPerCaller: number;
    sessionExpiryMs: number;
    sessionsPerUser: number;
    storedBytesPerCaller: number;
    storedBytesPerUser: number;
    /** How long a session is idle before it leaves memory. */
    sleepAfterMs: number;
    /** How long a session is idle before its box is released, and its variables with it. */
    releaseAfterMs: number;
  };
}

export interface RejoinOptions {
  /**
   * A record kept from earlier. Opening fails unless the chain still goes through it, and checks only the links since.
   * Without one, rejoining checks the whole chain, but cannot tell that its end was cut off.
   */
  checkpoint?: Checkpoint | undefined;
  signal?: AbortSignal | undefined;
}

export interface OpenSessionOptions extends RejoinOptions {
  /** Opening the same key again rejoins the session. Without a key, only its ID leads back to it. */
  key?: SessionKey | undefined;
  /** The floor for every call of the session. Rejoining never lowers it. */
  minimumIsolation?: Isolation | undefined;
  /** The grants that the session's calls may name, and do by default. Rejoining with one that it lacks is refused. */
  grants?: readonly string[] | undefined;
  /** Adds the grants that a rejoined session lacks. That loses its variables, and keeps its files. */
  widenGrants?: boolean | undefined;
  /** Your name for the end user, whose quotas the session counts against. Rejoining with another is refused. */
  user?: string | undefined;
}

/** {@link OpenSessionOptions} for a session whose grants depend on its end user, or act as that user. */
export interface UserSessionOptions extends Omit<OpenSessionOptions, "grants">, AccessOptions {}

/** Picks the sessions that match every field given. An empty filter picks all of the caller's. */
export interface SessionFilter {
  key?: SessionKey | undefined;
  user?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** What the daemon stores about a session. No receipt covers it. */
export interface SessionInfo {
  /** The session's ID. Keep it out of logs. */
  id: string;
  key?: SessionKey;
  user?: string;
  attributes?: Attributes;
  minimumIsolation?: Isolation;
  grants: string[];
  /** Unix milliseconds. */
  createdMs: number;
  lastUsedMs: number;
  /** The length of its chain. */
  sequence: number;
  /** What its calls and its state count against the quotas. */
  storedBytes: number;
  /** For a fork, the record that it was copied at. */
  origin?: Checkpoint;
  /** Set while a cell is paused. */
  pause?: Pause;
  /** What a rewind can go back to, oldest first. */
  earlierStates?: EarlierState[];
}

/** What a session is doing. No receipt covers it. */
export interface SessionActivity {
  /** The length of its chain. A call that has left `unfinished` is within it, unless that call was refused. */
  sequence: number;
  /** The call that is running, and then those that wait. Of several daemons, only the one that answers lists those. */
  unfinished: UnfinishedCall[];
}

/** A session's call that has no answer yet. */
export interface UnfinishedCall {
  requestId: string;
  /** False while it waits for its turn, or for room on the daemon. */
  running: boolean;
  /** For a cell, the first 8 KiB of its source. */
  code?: string;
  /** Whether the source is longer than that. */
  codeTruncated?: boolean;
  language?: Language | undefined;
}

/** A state that a session can be rewound to, or forked at. */
export interface EarlierState {
  /** That of the record which left it. Zero is how the session began. */
  sequence: number;
  /** Whether it has the variables, or there were none. Otherwise it has only the files. */
  exact: boolean;
}

export interface RewindOptions {
  /** That of the record to go back to. Zero is how the session began. */
  toSequence: number;
  /**
   * Ends the interpreters if their variables cannot be brought back. `state.stateKept` is then false. Without it, such
   * a rewind is refused with the code `not_exact`.
   */
  allowFilesOnly?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/**
 * An API call that changes something, or a call of a tool. `sequence` is that of the record whose result lists it. A
 * tool's `input` is cut to 1 KiB, and one that was not `answered` may or may not have run.
 */
export type LastingCall = { sequence: number } & (
  | { api: BrokeredCall }
  | { api?: undefined; tool: string; input: string; answered: boolean }
);

/** What was sent: a cell has `code`, a project `steps`, a resume `resume`, a rewind `rewind`, and `writeFiles` none. */
export interface StoredRequest {
  code?: string;
  /** Undefined for a cell too, if its language is too new to know. */
  language?: Language | undefined;
  restart?: true;
  /** Set for a cell that could pause. */
  tools?: string[];
  resume?: { cancel: boolean; answers: Answer[] };
  rewind?: { toSequence: number; allowFilesOnly: boolean };
  deterministic?: { seed: bigint; clockMs: number };
  steps?: string[];
  artifacts?: string[];
  files: Record<string, Uint8Array>;
  /** The file that `uploadFile` wrote. Its content is not kept with the call. */
  upload?: { path: string; size: number; sha256: string };
  /** The paths that `removeFiles` removed. */
  remove?: string[];
  grants: string[];
  timeoutMs?: number;
  minimumIsolation?: Isolation;
}

/** A past call, whose result was verified against its request and placed in the chain. */
export interface StoredCall {
  request: StoredRequest;
  result: RunResult;
}

/** A token for one session. It can describe the daemon, run cells, and use files and records. It is plain JSON. */
export interface SessionToken {
  token: string;
  sessionId: string;
  /** Unix milliseconds. It ends sooner with the token that minted it, or if the session's grants are widened. */
  expiresMs: number;
}

/** A kept interpreter and its work directory. Calls are sent one at a time, in the order that they were made. */
export interface Session {
  readonly id: string;
  /** False if the session was rejoined, or the answer that said otherwise was lost on its way. */
  readonly created: boolean;
  /** True if `fork` returned this session with the variables as well as the files. */
  readonly interpreterCopied: boolean;
  readonly isolation: Isolation;
  /** The grants that the session had when this object opened it, sorted. */
  readonly grants: readonly string[];
  /** Runs a cell, which sees the variables and files of earlier ones. */
  run(options: RunOptions): Promise<RunResult>;
  /** Runs shell commands in the work directory. */
  runProject(options: ProjectOptions): Promise<RunResult>;
  /** Runs nothing, but joins the chain as a cell does. */
  writeFiles(files: Files): Promise<RunResult>;
  listFiles(): Promise<{ path: string; size: number }[]>;
  /** Reads a file of at most `limits.fileBytes`. `downloadFile` reads one of any size. */
  readFile(path: string): Promise<Uint8Array>;
  /** The whole chain, oldest first, verified. */
  records(): Promise<RunRecord[]>;
  /** What the daemon stores about the session. */
  info(): Promise<SessionInfo>;
  /** The call with this request ID. It waits for one that is running. */
  call(requestId: string): Promise<StoredCall>;
  /** The call at this place in the chain, from 1. */
  callAt(sequence: number): Promise<StoredCall>;
  /**
   * Makes an independent copy, under a key that is not in use or under none. A request that may have arrived is not
   * sent again, so after a broken connection the copy may exist: look for it with `sessions`.
   */
  fork(key?: SessionKey): Promise<Session>;
  /**
   * Makes a token that is safe to give to this session's user. A page uses it as
   * `new Plimsoll({ url, token }).session(sessionId)`. It lasts 15 minutes by default, and at most 8 hours.
   */
  mintToken(options?: { lifetimeMs?: number | undefined }): Promise<SessionToken>;
  /** Deletes the session for all its clients, once this object's earlier calls have ended. */
  close(): Promise<void>;
}
