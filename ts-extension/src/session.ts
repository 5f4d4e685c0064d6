import { runCall } from "./call.js";
import { Chain } from "./chain.js";
import { type Connection, newRequestId, protocol } from "./connection.js";
import { toRecord } from "./convert.js";
import { tierName } from "./enums.js";
import { isSessionGone, verify, withoutCode } from "./errors.js";
import type { RunRequest } from "./gen/plimsoll/v1/run_pb.js";
import type { OpenSessionResponse } from "./gen/plimsoll/v1/service_pb.js";
import { interruptOnAbort } from "./interrupt.js";
import { encodeKey } from "./key.js";
import { Queue } from "./queue.js";
import { hash } from "./record/digest.js";
import { checkRequestId, checkSound, checkTier } from "./record/verify.js";
import { codeRequest, projectRequest, writeFilesRequest } from "./request.js";
import type { Files, Isolation, OpenSessionOptions, ProjectOptions, RunOptions, RunResult, Session } from "./types.js";
import { floorOf, grantNames, onlyOptions, optionalFlag, optionalSignal, wellFormed } from "./validate.js";

export async function openSession(connection: Connection, options: OpenSessionOptions): Promise<Session> {
  onlyOptions(options, ["key", "minimumIsolation", "grants", "widenGrants", "signal"]);
  optionalSignal(options.signal);
  const key = options.key === undefined ? "" : encodeKey(options.key);
  const floor = floorOf(options.minimumIsolation);
  const grants = options.grants === undefined ? undefined : grantNames(options.grants);
  const widenGrants = optionalFlag("widenGrants", options.widenGrants);

  const { requestId, answer } = await connection.ask(
    (rpc, call) => rpc.openSession({ protocol, key, minimumIsolation: floor, grants, widenGrants }, call),
    options.signal,
  );
  await withoutCode(async () => {
    checkRequestId(answer, requestId);
    // With an empty ID, every call would run outside a session.
    verify(answer.sessionId, "chain", "it names no session");
    checkTier(answer.isolation, floor);
    verify(answer.minimumIsolation >= floor, "isolation", "the session's floor is below the one that was asked for");
    checkGrants(answer, grants ?? []);
    if (answer.head) await checkSound(answer.head, answer.sessionId);
  });
  return new RemoteSession(connection, answer, grants ?? answer.grants);
}

function checkGrants({ created, grants }: OpenSessionResponse, asked: string[]): void {
  verify(
    asked.every((name) => grants.includes(name)),
    "grants",
    "the session lacks a grant that was asked for",
  );
  // Another client may have given a rejoined session more.
  verify(
    !created || grants.every((name) => asked.includes(name)),
    "grants",
    "the new session has a grant that was not asked for",
  );
}

class RemoteSession implements Session {
  readonly id: string;
  readonly created: boolean;
  readonly isolation: Isolation;
  readonly grants: readonly string[];
  readonly #defaultGrants: readonly string[];
  readonly #connection: Connection;
  readonly #floor: number;
  readonly #chain: Chain;
  readonly #queue = new Queue();

  constructor(connection: Connection, opened: OpenSessionResponse, defaultGrants: readonly string[]) {
    this.id = opened.sessionId;
    this.created = opened.created;
    this.isolation = tierName(opened.isolation);
    this.grants = [...opened.grants];
    this.#defaultGrants = defaultGrants;
    this.#connection = connection;
    this.#floor = opened.minimumIsolation;
    this.#chain = new Chain(connection, opened.sessionId, opened.head);
  }

  async run(options: RunOptions) {
    return this.#run(codeRequest(options), options);
  }

  async runProject(options: ProjectOptions) {
    return this.#run(projectRequest(options), options);
  }

  async writeFiles(files: Files) {
    return this.#call(writeFilesRequest(files), {});
  }

  listFiles() {
    return this.#withoutCode(async (session) => {
      const { answer } = await this.#connection.ask((rpc, call) => rpc.listFiles(session, call));
      return answer.files.map(({ path, size }) => ({ path, size: Number(size) }));
    });
  }

  readFile(path: string) {
    return this.#withoutCode(async (session) => {
      const request = { ...session, path: wellFormed("path", path) };
      const { requestId, answer } = await this.#connection.ask((rpc, call) => rpc.readFile(request, call));
      checkRequestId(answer, requestId);
      verify(answer.path === path, "request_id", "it answers a request for another file");
      verify(answer.sha256 === (await hash(answer.content)), "output", "the file does not match its hash");
      return answer.content;
    });
  }

  records() {
    return this.#withoutCode(async () => (await this.#chain.all()).map(toRecord));
  }

  close() {
    return this.#withoutCode(async (session) => {
      try {
        await this.#connection.ask((rpc, call) => rpc.closeSession(session, call));
      } catch (error) {
        if (!isSessionGone(error)) throw error;
      }
    });
  }

  #withoutCode<T>(task: (session: { protocol: number; sessionId: string }) => Promise<T>): Promise<T> {
    return this.#queue.add(() => withoutCode(() => task({ protocol, sessionId: this.id })));
  }

  #run(request: RunRequest, options: RunOptions | ProjectOptions): Promise<RunResult> {
    if (options.grants === undefined) request.grants = [...this.#defaultGrants];
    return this.#call(request, options);
  }

  #call(request: RunRequest, { signal, onOutput }: Pick<RunOptions, "signal" | "onOutput">): Promise<RunResult> {
    request.sessionId = this.id;
    // The daemon knows the session's floor, but only a floor in the request is covered by the receipt.
    request.minimumIsolation = Math.max(request.minimumIsolation, this.#floor);
    return this.#queue.add(async () => {
      const requestId = newRequestId();
      const { hangUp, stop } = interruptOnAbort(this.#connection, { sessionId: this.id, requestId }, signal);
      try {
        return await runCall(this.#connection, {
          requestId,
          request,
          hangUp,
          onOutput,
          link: (record) => this.#chain.link(record, hangUp),
        });
      } finally {
        stop();
      }
    }, signal);
  }
}
