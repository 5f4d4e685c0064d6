// The client's side of a session. types.ts documents its methods, and open.ts makes one.

import { create } from "@bufbuild/protobuf";
import { type Access, type Attributes, refuseOtherAttributes } from "./access.js";
import { runCall } from "./call.js";
import { Chain } from "./chain.js";
import { type Connection, newRequestId, protocol, wasNotDelivered } from "./connection.js";
import { toEarlierState, toRecord, toResult, toSessionInfo, toStoredRequest, toUnfinishedCall } from "./convert.js";
import { tierName } from "./enums.js";
import { abortedBeforeSending, isSessionGone, NotDispatchedError, verify, withoutCode } from "./errors.js";
import { type RunRequest, RunRequestSchema, RunResponseSchema, type Upload } from "./gen/plimsoll/v1/run_pb.js";
import type { ReadFileResponse } from "./gen/plimsoll/v1/service_pb.js";
import type { GetCallRequest } from "./gen/plimsoll/v1/session_pb.js";
import { interruptOnAbort, sendInterrupt } from "./interrupt.js";
import { encodeKey } from "./key.js";
import type { ResumeOptions } from "./pause/types.js";
import { sequenceOf } from "./pause/wire.js";
import { Queue } from "./queue.js";
import { hash } from "./record/digest.js";
import { checkAnswer, checkRequestId } from "./record/verify.js";
import { codeRequest, projectRequest, stateSequence, writeFilesRequest } from "./request.js";
import type {
  EarlierState,
  Files,
  Isolation,
  ProjectOptions,
  RunOptions,
  RunResult,
  Session,
  SessionKey,
  StoredCall,
} from "./types.js";
import { onlyOptions, positiveInteger, refuseUnless, wellFormed } from "./validate.js";

/** Fetches what the daemon stores about a session, and its latest record, which is not yet verified. */
export async function getSession(
  connection: Connection,
  sessionId: string,
  signal?: AbortSignal,
  listUnfinished = false,
) {
  const request = { protocol, sessionId, listUnfinished };
  const { requestId, answer } = await connection.sendWithoutCode((rpc, call) => rpc.getSession(request, call), signal);
  checkRequestId(answer, requestId);
  const { session } = answer;
  verify(sessionId && session?.sessionId === sessionId, "request_id", "it describes another session");
  return { session, latest: answer.head, unfinished: answer.unfinished };
}

/** What was learnt of a session when it was opened, rejoined or forked. */
interface Opened {
  sessionId: string;
  created: boolean;
  interpreterCopied?: boolean;
  isolation: number;
  minimumIsolation: number;
  grants: readonly string[];
  /** The grants of a call that names none of its own. */
  defaultGrants: readonly string[];
  /** Those of them that such a call names only if it has their credentials. A page never has. */
  needCredentials?: readonly string[];
  user: string;
  attributes: Attributes;
  /** What the session was opened with. A session that was rejoined by its ID has none. */
  access?: Access<undefined>;
}

export class RemoteSession implements Session {
  readonly id: string;
  readonly created: boolean;
  readonly interpreterCopied: boolean;
  readonly isolation: Isolation;
  readonly grants: readonly string[];
  /** Gets each call's request ID just before it is sent. The console needs that to find its own among the session's. */
  onSend: ((requestId: string) => void) | undefined;
  readonly #opened: Opened;
  readonly #connection: Connection;
  readonly #chain: Chain;
  /** Sends one request at a time, so that the chain's records are checked in order. */
  readonly #queue = new Queue();
  /** The latest record of a cell that this object sent, so that a resume need not ask for that cell's grants. */
  #lastCell: { sequence: number; grants: string[] } | undefined;
  #idSuffix = "";

  constructor(connection: Connection, chain: Chain, opened: Opened) {
    this.id = opened.sessionId;
    this.created = opened.created;
    this.isolation = tierName(opened.isolation);
    this.grants = [...opened.grants];
    this.interpreterCopied = opened.interpreterCopied ?? false;
    this.#opened = opened;
    this.#connection = connection;
    this.#chain = chain;
  }

  async run(options: RunOptions) {
    return this.sendCode(codeRequest(options), options);
  }

  async runProject(options: ProjectOptions) {
    return this.sendCode(projectRequest(options), options);
  }

  async writeFiles(files: Files) {
    return this.#call(writeFilesRequest(files), {});
  }

  listFiles() {
    return this.#withoutCode(async (session) => {
      const { answer } = await this.#connection.sendWithoutCode((rpc, call) => rpc.listFiles(session, call));
      return answer.files.map(({ path, size }) => ({ path, size: Number(size) }));
    });
  }

  async readFile(path: string) {
    const { content } = await this.read(path, 0, 0);
    return content;
  }

  // The methods down to `records` are for the functions in pause/, files/, rewind.ts and activity.ts. They are
  // not part of `Session`, which applications also implement.

  async sendCode(request: RunRequest, options: Pick<RunOptions, "grants" | "signal" | "onOutput">): Promise<RunResult> {
    const named = options.grants === undefined ? undefined : request.grants;
    const result = await this.#call(request, options, async () => {
      request.grants = await this.#authorize(request, named, options.signal);
    });
    this.#lastCell = { sequence: result.record.sequence, grants: request.grants };
    return result;
  }

  /** The user must still have the cell's grants, unless this only cancels it. */
  async sendResume(request: RunRequest, options: ResumeOptions): Promise<RunResult> {
    let grants = this.#lastCell?.sequence === options.sequence ? this.#lastCell.grants : undefined;
    const result = await this.#call(request, options, async () => {
      if (options.cancel) return;
      grants ??= (await this.info()).pause?.grants ?? [];
      await this.#authorize(request, grants, options.signal);
    });
    this.#lastCell = grants && { sequence: result.record.sequence, grants };
    return result;
  }

  claimPause(sequence: number): Promise<boolean> {
    const claim = { sequence: sequenceOf(sequence), claimant: newRequestId() };
    return this.#withoutCode(async (session) => {
      const { requestId, answer } = await this.#connection.sendWithoutCode((rpc, call) =>
        rpc.claimPause({ ...session, ...claim }, call),
      );
      checkRequestId(answer, requestId);
      return answer.claimed;
    });
  }

  /** Reads a range of a file. A length of zero means the rest of it. */
  read(path: string, offset: number, length: number, signal?: AbortSignal): Promise<ReadFileResponse> {
    return this.#withoutCode(async (session) => {
      const request = { ...session, path: wellFormed("path", path), offset: BigInt(offset), length: BigInt(length) };
      const { requestId, answer } = await this.#connection.sendWithoutCode(
        (rpc, call) => rpc.readFile(request, call),
        signal,
      );
      checkRequestId(answer, requestId);
      verify(answer.path === path, "request_id", "it answers a request for another file");
      verify(answer.sha256 === (await hash(answer.content)), "output", "the file does not match its hash");
      return answer;
    }, signal);
  }

  /** Sends one part of an upload. It does not join the queue, so cells can run meanwhile. */
  uploadPart(upload: Upload, offset: number, content: Uint8Array, signal: AbortSignal | undefined) {
    const request = { protocol, sessionId: this.id, upload, offset: BigInt(offset), content };
    return withoutCode(async () => {
      const { requestId, answer } = await this.#connection.sendWithoutCode(
        (rpc, call) => rpc.uploadPart(request, call),
        signal,
      );
      checkRequestId(answer, requestId);
      verify(answer.received <= upload.size, "request_id", "it is about another upload");
      return { received: Number(answer.received), partBytes: Number(answer.partBytes) };
    });
  }

  /** Sends a call that runs no code. */
  sendChange(request: RunRequest, signal?: AbortSignal): Promise<RunResult> {
    return this.#call(request, { signal });
  }

  forkAt(sequence: number, key: SessionKey | undefined): Promise<Session> {
    return this.#fork(key, stateSequence("sequence", sequence));
  }

  storeVariables(): Promise<EarlierState> {
    return this.#withoutCode(async (session) => {
      const { requestId, answer } = await this.#connection.sendWithoutCode((rpc, call) =>
        rpc.storeVariables(session, call),
      );
      checkRequestId(answer, requestId);
      verify(answer.state, "request_id", "it describes no state");
      return toEarlierState(answer.state);
    });
  }

  /** It does not join the queue, where it would wait for the very call that it is about. Nor does `interrupt`. */
  activity(signal: AbortSignal | undefined) {
    return withoutCode(async () => {
      const { session, unfinished } = await getSession(this.#connection, this.id, signal, true);
      return { sequence: Number(session.sequence), unfinished: unfinished.map(toUnfinishedCall) };
    });
  }

  interrupt(requestId: string, signal: AbortSignal | undefined): Promise<boolean> {
    return sendInterrupt(this.#connection, { sessionId: this.id, requestId }, signal);
  }

  /** Runs a task whose calls have a label at the end of their request IDs, where their receipts cover it. */
  async withLabel<T>(label: string, task: () => Promise<T>): Promise<T> {
    this.#idSuffix = `.${label}`;
    try {
      return await task();
    } finally {
      this.#idSuffix = "";
    }
  }

  records() {
    return this.#withoutCode(async () => (await this.#chain.all()).map(toRecord));
  }

  info() {
    return withoutCode(async () => {
      const { session } = await getSession(this.#connection, this.id);
      return toSessionInfo(session);
    });
  }

  async call(requestId: string) {
    return this.#storedCall({ case: "requestId", value: wellFormed("requestId", requestId) });
  }

  async callAt(sequence: number) {
    return this.#storedCall({ case: "sequence", value: sequenceOf(sequence) });
  }

  async fork(key?: SessionKey): Promise<Session> {
    return this.#fork(key);
  }

  /** Copies the present state, unless it is given the sequence of an earlier one. */
  async #fork(key: SessionKey | undefined, atSequence?: bigint): Promise<Session> {
    const name = key === undefined ? "" : encodeKey(key);
    return this.#withoutCode(async (original) => {
      const { requestId, answer } = await this.#connection.sendWithoutCode(
        (rpc, call) => rpc.forkSession({ ...original, key: name, atSequence }, call),
        undefined,
        wasNotDelivered,
      );
      checkRequestId(answer, requestId);
      const { sessionId, session, interpreterCopied } = answer;
      verify(sessionId && sessionId !== this.id, "chain", "it names no new session");
      verify(session?.sessionId === sessionId && session.key === name, "request_id", "it describes another session");
      await this.#chain.forkedAt(session.origin, atSequence);
      const chain = new Chain(this.#connection, sessionId, session.origin);
      return new RemoteSession(this.#connection, chain, {
        ...this.#opened,
        sessionId,
        created: true,
        interpreterCopied,
        grants: session.grants,
        minimumIsolation: Math.max(session.minimumIsolation, this.#opened.minimumIsolation),
      });
    });
  }

  async mintToken(options: { lifetimeMs?: number | undefined } = {}) {
    onlyOptions(options, ["lifetimeMs"]);
    const request = { protocol, sessionId: this.id, lifetimeMs: positiveInteger("lifetimeMs", options.lifetimeMs) };
    const { requestId, answer } = await this.#connection.sendWithoutCode((rpc, call) =>
      rpc.mintSessionToken(request, call),
    );
    await withoutCode(async () => checkRequestId(answer, requestId));
    return { token: answer.token, sessionId: this.id, expiresMs: Number(answer.expiresUs / 1000n) };
  }

  close() {
    return this.#withoutCode(async (session) => {
      try {
        await this.#connection.sendWithoutCode((rpc, call) => rpc.closeSession(session, call));
      } catch (error) {
        if (!isSessionGone(error)) throw error;
      }
    });
  }

  #storedCall(which: GetCallRequest["call"]): Promise<StoredCall> {
    return this.#withoutCode(async (session) => {
      const { answer } = await this.#connection.sendWithoutCode((rpc, call) =>
        rpc.getCall({ ...session, call: which }, call),
      );
      const request = { ...create(RunRequestSchema, answer.request), sessionId: this.id };
      const response = create(RunResponseSchema, answer.response);
      const record = await checkAnswer({ requestId: response.requestId, request, response });
      const got = which.case === "sequence" ? record.sequence : response.requestId;
      verify(got === which.value, "request_id", "it is another call");
      await this.#chain.place(record);
      return { request: toStoredRequest(request), result: toResult(response, record) };
    });
  }

  /** Queues a task that sends no code. The task gets the fields that every request about this session has. */
  #withoutCode<T>(
    task: (session: { protocol: number; sessionId: string }) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    return this.#queue.add(() => withoutCode(() => task({ protocol, sessionId: this.id })), signal);
  }

  /** Gives a call's grants, and adds their credentials to its request. It is done last, so that a token is fresh. */
  async #authorize(request: RunRequest, named: string[] | undefined, signal: AbortSignal | undefined) {
    const { access, user, attributes, defaultGrants, needCredentials = [] } = this.#opened;
    const asker = { user, context: undefined, signal };
    refuseOtherAttributes(attributes, await access?.attributes(asker));
    const usersGrants = access && !access.fixedGrants ? await access.grants(asker) : undefined;
    const isUsable = (name: string) => !needCredentials.includes(name) || Object.hasOwn(request.credentials, name);
    const grants = named ?? (usersGrants ?? defaultGrants).filter(isUsable);
    const lacking = usersGrants && grants.find((name) => !usersGrants.includes(name));
    if (lacking)
      throw new NotDispatchedError("permission", `this user does not have the grant ${JSON.stringify(lacking)}`);
    const credentials = await access?.credentials(asker, { call: grants, session: this.grants });
    request.credentials = { ...credentials, ...request.credentials };
    return grants;
  }

  /** Queues a call that joins the chain. */
  #call(
    request: RunRequest,
    { signal, onOutput }: Pick<RunOptions, "signal" | "onOutput">,
    prepare?: () => Promise<void>,
  ): Promise<RunResult> {
    request.sessionId = this.id;
    // The daemon knows the session's floor, but only a floor in the request is covered by the receipt.
    request.minimumIsolation = Math.max(request.minimumIsolation, this.#opened.minimumIsolation);
    return this.#queue.add(async () => {
      await prepare?.();
      if (signal?.aborted) throw abortedBeforeSending(signal);
      const requestId = newRequestId() + this.#idSuffix;
      this.onSend?.(requestId);
      const call = { sessionId: this.id, requestId };
      const { hangUp, whyNotStopped, stop } = interruptOnAbort(this.#connection, call, signal);
      try {
        return await runCall(this.#connection, {
          requestId,
          request,
          hangUp,
          signal,
          whyNotStopped,
          onOutput,
          link: (record) => this.#chain.link(record, hangUp),
        });
      } finally {
        stop();
      }
    }, signal);
  }
}

/** Refuses a session that did not come from a client of this package. */
export function remote(session: Session): RemoteSession {
  refuseUnless(session instanceof RemoteSession, "session must be one that a Plimsoll client opened");
  return session;
}
