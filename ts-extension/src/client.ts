import { runCall } from "./call.js";
import { Connection, neverRetry, newRequestId, protocol } from "./connection.js";
import { toDescription } from "./convert.js";
import { abortedBeforeSending } from "./errors.js";
import type { RunRequest } from "./gen/plimsoll/v1/run_pb.js";
import { listSessions, openSession, rejoinSession } from "./open.js";
import { type ScalePictureOptions, scalePicture } from "./pictures/scale.js";
import type { Picture } from "./pictures/size.js";
import { codeRequest, projectRequest, trialRequest } from "./request.js";
import { resolveSettings } from "./settings.js";
import type {
  Description,
  OpenSessionOptions,
  PlimsollOptions,
  ProjectOptions,
  RejoinOptions,
  RunOptions,
  RunResult,
  Session,
  SessionFilter,
  SessionInfo,
  TrialOptions,
  UserSessionOptions,
} from "./types.js";
import { listUsage, type UsageFilter, type UsageReport } from "./usage.js";
import { onlyOptions, optionalFunction, optionalSignal, refuseUnless, userName } from "./validate.js";

/** A client of one daemon. It returns a result only after checking its receipt, tier, request ID and chain. */
export class Plimsoll {
  readonly #options: PlimsollOptions;
  #connection: Connection | undefined;

  /** Reads no setting and sends nothing until first used, so a module can make one where there are no secrets yet. */
  constructor(options: PlimsollOptions = {}) {
    onlyOptions(options, [
      "url",
      "token",
      "allowInsecureHttp",
      "fetch",
      "reconnectMs",
      "busyWaitMs",
      "onCall",
      "traceparent",
    ]);
    optionalFunction("traceparent", options.traceparent);
    optionalFunction("onCall", options.onCall);
    const { reconnectMs = 0, busyWaitMs = 0 } = options;
    refuseUnless(typeof reconnectMs === "number" && reconnectMs >= 0, "reconnectMs must be a number, from 0");
    refuseUnless(typeof busyWaitMs === "number" && busyWaitMs >= 0, "busyWaitMs must be a number, from 0");
    this.#options = { ...options };
  }

  /** Returns what the daemon offers. It makes one attempt, so it also tells whether the daemon is up. */
  async describe(options: { signal?: AbortSignal | undefined } = {}): Promise<Description> {
    onlyOptions(options, ["signal"]);
    optionalSignal(options.signal);
    const { answer } = await this.#connect().sendWithoutCode(
      (rpc, call) => rpc.describe({ protocol }, call),
      options.signal,
      neverRetry,
    );
    return toDescription(answer);
  }

  /** Runs code in a fresh sandbox that is used once. The call is sent again only if it was refused. */
  async run(options: RunOptions): Promise<RunResult> {
    return this.#runFresh(codeRequest(options), options);
  }

  /** Runs a project in a fresh sandbox that is used once. The call is sent again only if it was refused. */
  async runProject(options: ProjectOptions): Promise<RunResult> {
    return this.#runFresh(projectRequest(options), options);
  }

  /** Runs a trial, which always gets a fresh sandbox. The call is sent again only if it was refused. */
  async runTrial(options: TrialOptions): Promise<RunResult> {
    return this.#runFresh(trialRequest(options), options);
  }

  #runFresh(request: RunRequest, { signal, onOutput }: Pick<RunOptions, "signal" | "onOutput">): Promise<RunResult> {
    if (signal?.aborted) throw abortedBeforeSending(signal);
    return runCall(this.#connect(), { requestId: newRequestId(), request, hangUp: signal, signal, onOutput });
  }

  /** Opens the session with this key, or rejoins it. */
  openSession(options?: UserSessionOptions): Promise<Session>;
  openSession(options?: OpenSessionOptions): Promise<Session>;
  async openSession(options: UserSessionOptions = {}): Promise<Session> {
    return openSession(this.#connect(), options);
  }

  /** Rejoins one of the caller's sessions by its ID. */
  async session(id: string, options: RejoinOptions = {}): Promise<Session> {
    return rejoinSession(this.#connect(), id, options);
  }

  /** The caller's sessions, sorted by ID. */
  async sessions(filter: SessionFilter = {}): Promise<SessionInfo[]> {
    return listSessions(this.#connect(), filter);
  }

  /**
   * Closes all the caller's sessions for one end user, and deletes their code, output and state for good. It resolves to
   * how many there were. If it rejects, some may be gone: call it again.
   */
  async closeUserSessions(user: string, options: { signal?: AbortSignal | undefined } = {}): Promise<number> {
    onlyOptions(options, ["signal"]);
    optionalSignal(options.signal);
    const request = { protocol, user: userName(user) };
    const { answer } = await this.#connect().sendWithoutCode(
      (rpc, call) => rpc.closeUserSessions(request, call),
      options.signal,
    );
    return Number(answer.closed);
  }

  /** What the caller's sessions have used, in all and for each end user. No receipt covers it. */
  async usage(filter: UsageFilter = {}): Promise<UsageReport> {
    return listUsage(this.#connect(), filter);
  }

  /**
   * Makes a copy of a PNG, JPEG or GIF file that any model takes: a PNG or JPEG of at most 2,000 pixels a side and
   * 220,000 bytes. No receipt covers it.
   */
  async scalePicture(data: Uint8Array, options: ScalePictureOptions = {}): Promise<Picture> {
    return scalePicture(this.#connect(), data, options);
  }

  #connect(): Connection {
    this.#connection ??= new Connection(resolveSettings(this.#options), this.#options);
    return this.#connection;
  }
}
