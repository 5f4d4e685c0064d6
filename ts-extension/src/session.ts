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
import { floorOf, onlyOptions, optionalSignal, wellFormed } from "./validate.js";

export async function openSession(connection: Connection, options: OpenSessionOptions): Promise<Session> {
  onlyOptions(options, ["key", "minimumIsolation", "signal"]);
  optionalSignal(options.signal);
  const key = options.key === undefined ? "" : encodeKey(options.key);
  const floor = floorOf(options.minimumIsolation);

  const { requestId, answer } = await connection.ask(
    (rpc, call) => rpc.openSession({ protocol, key, minimumIsolation: floor }, call),
    options.signal,
  );
  await withoutCode(async () => {
    checkRequestId(answer, requestId);
    // With an empty ID, every call would run outside a session.
    verify(answer.sessionId, "chain", "it names no session");
    checkTier(answer.isolation, floor);
    verify(answer.minimumIsolation >= floor, "isolation", "the session's floor is below the one that was asked for");
    if (answer.head) await checkSound(answer.head, answer.sessionId);
  });
  return new RemoteSession(connection, answer);
}

class RemoteSession implements Session {
  readonly id: string;
  readonly created: boolean;
  readonly isolation: Isolation;
  readonly #connection: Connection;
  readonly #floor: number;
  readonly #chain: Chain;
  readonly #queue = new Queue();

  constructor(connection: Connection, opened: OpenSessionResponse) {
    this.id = opened.sessionId;
    this.created = opened.created;
    this.isolation = tierName(opened.isolation);
    this.#connection = connection;
    this.#floor = opened.minimumIsolation;
    this.#chain = new Chain(connection, opened.sessionId, opened.head);
  }

  async run(options: RunOptions) {
    return this.#call(codeRequest(options), options);
  }

  async runProject(options: ProjectOptions) {
    return this.#call(projectRequest(options), options);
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
