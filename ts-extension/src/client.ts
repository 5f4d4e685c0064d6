import { runCall } from "./call.js";
import { Connection, neverRetry, newRequestId, protocol } from "./connection.js";
import { toDescription } from "./convert.js";
import { abortedBeforeSending } from "./errors.js";
import type { RunRequest } from "./gen/plimsoll/v1/run_pb.js";
import { listSessions, openSession, rejoinSession } from "./open.js";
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
} from "./types.js";
import { onlyOptions, optionalFunction, optionalSignal, refuseUnless } from "./validate.js";

/** A client of one daemon. It returns a result only after checking its receipt, tier, request ID and chain. */
export class Plimsoll {
  readonly #options: PlimsollOptions;
  #connection: Connection | undefined;

  /** Reads no setting and sends nothing until first used, so a module can make one where there are no secrets yet. */
  constructor(options: PlimsollOptions = {}) {
    onlyOptions(options, ["url", "token", "allowInsecureHttp", "fetch", "reconnectMs", "onCall", "traceparent"]);
    optionalFunction("traceparent", options.traceparent);
    optionalFunction("onCall", options.onCall);
    const { reconnectMs = 0 } = options;
    refuseUnless(typeof reconnectMs === "number" && reconnectMs >= 0, "reconnectMs must be a number, from 0");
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

  /** Runs code in a fresh sandbox that is used once. The call is never sent twice. */
  async run(options: RunOptions): Promise<RunResult> {
    return this.#runFresh(codeRequest(options), options);
  }

  /** Runs a project in a fresh sandbox that is used once. The call is never sent twice. */
  async runProject(options: ProjectOptions): Promise<RunResult> {
    return this.#runFresh(projectRequest(options), options);
  }

  /** Runs a trial, which always gets a fresh sandbox. The call is never sent twice. */
  async runTrial(options: TrialOptions): Promise<RunResult> {
    return this.#runFresh(trialRequest(options), options);
  }

  #runFresh(request: RunRequest, { signal, onOutput }: Pick<RunOptions, "signal" | "onOutput">): Promise<RunResult> {
    if (signal?.aborted) throw abortedBeforeSending(signal);
    return runCall(this.#connect(), { requestId: newRequestId(), request, hangUp: signal, onOutput });
  }

  /** Opens the session with this key, or rejoins it. */
  async openSession(options: OpenSessionOptions = {}): Promise<Session> {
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

  #connect(): Connection {
    this.#connection ??= new Connection(resolveSettings(this.#options), this.#options);
    return this.#connection;
  }
}
