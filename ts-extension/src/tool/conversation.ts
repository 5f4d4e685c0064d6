import { isSessionGone, MayHaveRunError, NotDispatchedError } from "../errors.js";
import { Queue } from "../queue.js";
import type { Files, RunOptions, RunResult, Session, SessionKey } from "../types.js";
import { withoutFence } from "./fence.js";
import type { ExecuteCodeInput } from "./input.js";
import { noticeOf } from "./notice.js";
import type { ToolSettings } from "./options.js";
import { type ExecuteCodeOutput, toOutput } from "./output.js";
import { Unseen } from "./unseen.js";

/** The place of the newest result that a model's history has, by the hash of its session. A conversation moves it on. */
export type History = Map<string, number>;

interface CallOptions extends Pick<RunOptions, "signal" | "onOutput"> {
  /** From a framework that has the history. Without it, only the calls that this object saw stopped count as unseen. */
  history?: History | undefined;
}

/** One key's session, as a model uses it. */
export class Conversation {
  readonly #settings: ToolSettings;
  readonly #key: SessionKey;
  readonly #user: string | undefined;
  /** Makes parallel calls open one session, and keep their order when it has to be opened again. */
  readonly #queue = new Queue();
  #open: { session: Session; unseen: Unseen } | undefined;
  readonly #ownHistory: History = new Map();

  constructor(settings: ToolSettings, key: SessionKey, user: string | undefined) {
    this.#settings = settings;
    this.#key = key;
    this.#user = user;
  }

  /** Rejects if there is no verified result, with a message that is fit for the model. */
  execute(input: ExecuteCodeInput, { signal, onOutput, history }: CallOptions = {}): Promise<ExecuteCodeOutput> {
    const { timeoutMs, maxOutputBytes } = this.#settings;
    return this.#inTurn(signal, async (session, unseen) => {
      const result = await session.run({ ...withoutFence(input), timeoutMs, signal, onOutput });
      const { sequence, sessionSha256 } = result.record;
      const known = history ?? this.#ownHistory;
      const seen = known.get(sessionSha256) ?? 0;
      const notice = noticeOf(result, {
        expired: known.size > 0 && seen === 0,
        hadCells: seen > 0 || (!history && sequence > 1),
      });
      const earlier = await unseen.describe(sequence, history && seen, signal);
      unseen.add(sequence);
      await this.#report(result);
      if (!signal?.aborted) {
        known.set(sessionSha256, sequence);
        unseen.clear();
      }
      return toOutput(result, maxOutputBytes, [earlier, notice].filter(Boolean).join(" "));
    });
  }

  /** Lends the session, and a way to write files whose names the next result tells the model. */
  withFiles(task: (session: Session, write: (files: Files) => Promise<void>) => Promise<void>): Promise<void> {
    return this.#inTurn(undefined, (session, unseen) =>
      task(session, async (files) => {
        const result = await session.writeFiles(files);
        const { outcome, error, record } = result;
        unseen.add(record.sequence, outcome === "ok" ? Object.keys(files) : undefined);
        await this.#report(result);
        if (outcome !== "ok") throw new MayHaveRunError(`the files were not written: ${error?.message ?? outcome}`);
      }),
    );
  }

  /** Opens the session and wakes its sandbox. A failure is left for a call to report. */
  async warm(): Promise<void> {
    await this.#inTurn(undefined, (session) => session.listFiles()).catch(() => {});
  }

  async #report(result: RunResult): Promise<void> {
    try {
      await this.#settings.onRecord?.(result.record, { key: this.#key, result });
    } catch (cause) {
      throw new MayHaveRunError("the call ended, and its result was withheld because onRecord failed", { cause });
    }
  }

  #inTurn<T>(signal: AbortSignal | undefined, task: (session: Session, unseen: Unseen) => Promise<T>): Promise<T> {
    const { client, minimumIsolation, grants, widenGrants } = this.#settings;
    const attempt = async () => {
      if (this.#open) {
        try {
          return await task(this.#open.session, this.#open.unseen);
        } catch (error) {
          if (!isSessionGone(error)) throw error;
          this.#open = undefined;
        }
      }
      const session = await client.openSession({
        key: this.#key,
        user: this.#user,
        minimumIsolation,
        grants,
        widenGrants,
        signal,
      });
      this.#open = { session, unseen: new Unseen(session) };
      return task(session, this.#open.unseen);
    };
    return this.#queue.add(attempt, signal).catch((error) => {
      throw this.#withAdvice(error);
    });
  }

  #withAdvice(error: unknown): unknown {
    if (!(error instanceof NotDispatchedError) || error.reason !== "isolation") return error;
    const floor = this.#settings.minimumIsolation;
    const meet =
      "To meet the floor, run the daemon with a stronger provider (SANDBOX_PROVIDER); wasm gives only process.";
    // At the lowest tier, the floor that was missed is the operator's or the session's.
    const lower =
      floor === "process" ? "" : ` To lower this tool's floor of ${floor}, create it with minimumIsolation: "process".`;
    return new NotDispatchedError("isolation", `${error.problem.replace(/\.$/, "")}. ${meet}${lower}`);
  }
}
