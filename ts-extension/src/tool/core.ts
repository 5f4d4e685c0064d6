// The code tool, free of any agent framework. An adapter only gives it that framework's shape.

import { Plimsoll } from "../client.js";
import { isSessionGone, NotDispatchedError } from "../errors.js";
import { encodeKey } from "../key.js";
import { Queue } from "../queue.js";
import type { Isolation, RunOptions, RunResult, Session, SessionKey } from "../types.js";
import { floorOf, grantNames, onlyOptions, optionalFlag, positiveInteger, userName } from "../validate.js";
import { defaultDescription, type Guide, toGuide } from "./guide.js";
import type { ExecuteCodeInput } from "./input.js";
import { noticeOf } from "./notice.js";
import { type ExecuteCodeOutput, toOutput } from "./output.js";

export interface ExecuteCodeOptions {
  /** Names the conversation, such as `[userId, chatId]`. All who use one key share its variables and files. */
  key: SessionKey;
  /** Your name for the end user, whose quotas the session counts against. Default: none. */
  user?: string | undefined;
  /** Default: a client set up by `PLIMSOLL_URL` and `PLIMSOLL_TOKEN`. */
  client?: Plimsoll | undefined;
  /** Default: `kernel`. */
  minimumIsolation?: Isolation | undefined;
  /** The APIs that the model's code may call. Each must allow sessions. Default: none. */
  grants?: readonly string[] | undefined;
  /** Lets a conversation that began with fewer grants go on. It loses its variables once, and keeps its files. */
  widenGrants?: boolean | undefined;
  /** For each call. Default: the daemon's. */
  timeoutMs?: number | undefined;
  /** How much of a result's value, stdout, stderr, error and API calls the model gets, in all. Default: 16,384. */
  maxOutputBytes?: number | undefined;
  /** Replaces the general account of the tool. The daemon's languages, packages, limits and APIs are still given. */
  description?: string | undefined;
}

/** A model's step waits for the guide, so a daemon that hangs must not hold it for long. */
const describeTimeoutMs = 5000;

export class CodeTool {
  readonly description: string;
  readonly #client: Plimsoll;
  readonly #key: SessionKey;
  readonly #user: string | undefined;
  readonly #floor: Isolation;
  readonly #grants: string[];
  readonly #widenGrants: boolean;
  readonly #timeoutMs: number | undefined;
  readonly #budget: number;
  /** Makes parallel calls open one session, and keep their order when it has to be opened again. */
  readonly #queue = new Queue();
  #guide: Promise<Guide> | undefined;
  #session: Session | undefined;
  /** The session that the model's last result came from. */
  #lastSessionSha256: string | undefined;

  /** Checks the options, and has no other effect: a framework may build its tools long before it runs one. */
  constructor(options: ExecuteCodeOptions) {
    onlyOptions(options, [
      "key",
      "user",
      "client",
      "minimumIsolation",
      "grants",
      "widenGrants",
      "timeoutMs",
      "maxOutputBytes",
      "description",
    ]);
    encodeKey(options.key);
    floorOf(options.minimumIsolation);
    this.description = options.description ?? defaultDescription;
    this.#client = options.client ?? new Plimsoll();
    this.#key = options.key.slice();
    this.#user = userName(options.user) || undefined;
    this.#floor = options.minimumIsolation ?? "kernel";
    this.#grants = grantNames(options.grants);
    this.#widenGrants = optionalFlag("widenGrants", options.widenGrants);
    this.#timeoutMs = positiveInteger("timeoutMs", options.timeoutMs);
    this.#budget = positiveInteger("maxOutputBytes", options.maxOutputBytes) ?? 16_384;
  }

  /** Asks the daemon what it offers, and opens no session. An answer is kept, and a failure is not. */
  guide(): Promise<Guide> {
    this.#guide ??= this.#describe().catch((error) => {
      this.#guide = undefined;
      throw error;
    });
    return this.#guide;
  }

  async #describe(): Promise<Guide> {
    const signal = AbortSignal.timeout(describeTimeoutMs);
    const daemon = await this.#client.describe({ signal }).catch((cause) => {
      if (!signal.aborted) throw cause;
      throw new NotDispatchedError("environment", `the daemon did not describe itself in ${describeTimeoutMs} ms`, {
        cause,
      });
    });
    return toGuide(daemon, { grants: this.#grants, timeoutMs: this.#timeoutMs });
  }

  /** Rejects if there is no verified result, with a message that is fit for the model. */
  execute({ code, language }: ExecuteCodeInput, signal?: AbortSignal): Promise<ExecuteCodeOutput> {
    return this.#queue.add(async () => {
      const result = await this.#run({ code, language, timeoutMs: this.#timeoutMs, signal }).catch((error) => {
        throw this.#withAdvice(error);
      });
      const output = toOutput(result, this.#budget);
      const { sessionSha256 } = result.record;
      const notice = noticeOf(result, sessionSha256 !== (this.#lastSessionSha256 ?? sessionSha256));
      if (notice) output.notice = notice;
      this.#lastSessionSha256 = sessionSha256;
      return output;
    }, signal);
  }

  async #run(options: RunOptions): Promise<RunResult> {
    if (this.#session) {
      try {
        return await this.#session.run(options);
      } catch (error) {
        if (!isSessionGone(error)) throw error;
        this.#session = undefined;
      }
    }
    const { signal } = options;
    this.#session = await this.#client.openSession({
      key: this.#key,
      user: this.#user,
      minimumIsolation: this.#floor,
      grants: this.#grants,
      widenGrants: this.#widenGrants,
      signal,
    });
    return this.#session.run(options);
  }

  #withAdvice(error: unknown): unknown {
    if (!(error instanceof NotDispatchedError) || error.reason !== "isolation") return error;
    const meet =
      "To meet the floor, run the daemon with a stronger provider (SANDBOX_PROVIDER); wasm gives only process.";
    // At the lowest tier, the floor that was missed is the operator's or the session's.
    const lower =
      this.#floor === "process"
        ? ""
        : ` To lower this tool's floor of ${this.#floor}, create it with minimumIsolation: "process".`;
    return new NotDispatchedError("isolation", `${error.problem.replace(/\.$/, "")}. ${meet}${lower}`);
  }
}
