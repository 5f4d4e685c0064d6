import { runCall } from "./call.js";
import { Connection, newRequestId, protocol } from "./connection.js";
import { toDescription } from "./convert.js";
import { abortedBeforeSending } from "./errors.js";
import type { RunRequest } from "./gen/plimsoll/v1/run_pb.js";
import { codeRequest, projectRequest } from "./request.js";
import { openSession } from "./session.js";
import { resolveSettings } from "./settings.js";
import type {
  Description,
  OpenSessionOptions,
  PlimsollOptions,
  ProjectOptions,
  RunOptions,
  RunResult,
  Session,
} from "./types.js";
import { onlyOptions, optionalSignal } from "./validate.js";

/** A client of one daemon. It returns a result only after checking its receipt, tier, request ID and chain. */
export class Plimsoll {
  readonly #options: PlimsollOptions;
  #connection: Connection | undefined;

  /** Reads no setting and sends nothing until first used, so a module can make one where there are no secrets yet. */
  constructor(options: PlimsollOptions = {}) {
    onlyOptions(options, ["url", "token", "allowInsecureHttp", "fetch"]);
    this.#options = { ...options };
  }

  async describe(options: { signal?: AbortSignal | undefined } = {}): Promise<Description> {
    onlyOptions(options, ["signal"]);
    optionalSignal(options.signal);
    const { answer } = await this.#connect().ask((rpc, call) => rpc.describe({ protocol }, call), options.signal);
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

  #runFresh(request: RunRequest, { signal, onOutput }: RunOptions | ProjectOptions): Promise<RunResult> {
    if (signal?.aborted) throw abortedBeforeSending(signal);
    return runCall(this.#connect(), { requestId: newRequestId(), request, hangUp: signal, onOutput });
  }

  /** Opens the session with this key, or rejoins it. */
  async openSession(options: OpenSessionOptions = {}): Promise<Session> {
    return openSession(this.#connect(), options);
  }

  #connect(): Connection {
    this.#connection ??= new Connection(resolveSettings(this.#options));
    return this.#connection;
  }
}
