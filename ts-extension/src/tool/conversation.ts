import { type Attributes, sameAttributes } from "../access.js";
import { isSessionGone, MayHaveRunError, NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import { Queue } from "../queue.js";
import type { Files, Language, RunOptions, RunResult, Session, SessionKey } from "../types.js";
import * as wording from "../wording.gen.js";
import { type ExecuteCodeInput, parseInput } from "./input.js";
import { mayHaveHadVariables, noticeOf, withLanguageHint } from "./notice.js";
import type { ToolSettings } from "./options.js";
import { type ExecuteCodeOutput, toOutput } from "./output.js";
import { UnseenCalls } from "./unseen.js";
import { writeInCalls } from "./write.js";

/**
 * What a model has seen: for the hash of each session, the sequence of the latest result in its history. A conversation
 * updates it with each result that it delivers.
 */
export type History = Map<string, number>;

interface CallOptions extends Pick<RunOptions, "signal" | "onOutput"> {
  /**
   * Given by a framework that keeps the model's history. Without it, the only calls known to be unseen are those that
   * were made through this object.
   */
  history?: History | undefined;
}

/** What a conversation needs of its tool. */
interface Tool<Context> {
  settings: ToolSettings<Context>;
  defaultLanguage(): Promise<Language>;
}

interface OpenSession {
  session: Session;
  unseen: UnseenCalls;
  attributes: Attributes;
}

/** What a task gets in its turn. `grants` are those that the user has now. */
type Turn = OpenSession & { grants: string[] };

/** A project's step is run by sh, and models write for bash. */
function bashStep(commands: string): string {
  return `exec bash -c '${commands.replaceAll("'", "'\\''")}'`;
}

/**
 * One key's session, as a model uses it. The session opens at the first call, and opens again if it has expired. Each
 * method takes the context that the application's functions of the user get.
 */
export class Conversation<Context> {
  readonly #tool: Tool<Context>;
  readonly #key: SessionKey;
  readonly #user: string | undefined;
  /** Makes parallel calls open one session, and keep their order when it has to be opened again. */
  readonly #queue = new Queue();
  #open: OpenSession | undefined;
  /** Stands in for the history when the framework gives none. */
  readonly #ownHistory: History = new Map();

  constructor(tool: Tool<Context>, key: SessionKey, user: string | undefined) {
    this.#tool = tool;
    this.#key = key;
    this.#user = user;
  }

  /**
   * Runs the model's code. If there is no verified result, it rejects with a message that is safe to show the model.
   */
  execute(
    input: ExecuteCodeInput,
    context: Context,
    { signal, onOutput, history }: CallOptions = {},
  ): Promise<ExecuteCodeOutput> {
    const { access, timeoutMs, maxOutputBytes } = this.#tool.settings;
    return this.#inTurn(context, signal, async ({ session, unseen, grants }) => {
      const { code, language: named, shell, restart } = parseInput(input);
      const language = shell ? undefined : (named ?? (await this.#tool.defaultLanguage()));
      const asker = { user: this.#user, context, signal };
      const credentials = await access.credentials(asker, { call: grants, session: session.grants });
      const options = { timeoutMs, signal, onOutput, grants, credentials };
      const result = language
        ? await session.run({ ...options, code, language, restart })
        : await session.runProject({ ...options, steps: [bashStep(code)] });
      const { sequence, sessionSha256 } = result.record;
      const known = history ?? this.#ownHistory;
      const lastSeen = known.get(sessionSha256) ?? 0;
      // A fork's first record has an origin, and the model expects the original's variables.
      const hadCalls = lastSeen > 0 || (!history && sequence > 1) || result.record.origin !== undefined;
      const unaskedFresh = language !== undefined && result.state.freshInterpreter && !restart;
      const stateNotice = noticeOf(result, {
        code,
        // The model has results, and none is from this session.
        expired: known.size > 0 && lastSeen === 0,
        lostVariables: unaskedFresh && hadCalls && (await mayHaveHadVariables(session, result, language)),
      });
      const unseenNotice = await unseen.describe(sequence, history ? lastSeen : undefined, signal);

      // This call counts as unseen until its result is sure to reach the model.
      unseen.add(sequence);
      await this.#report(result);
      if (!signal?.aborted) {
        known.set(sessionSha256, sequence);
        unseen.clear();
      }
      const shown = language && !named ? withLanguageHint(result, language) : result;
      return toOutput(shown, maxOutputBytes, [unseenNotice, stateNotice].filter(Boolean).join(" "));
    });
  }

  /**
   * Runs a task in its turn, with the session and a function that writes files. The model's next result names those
   * files. `fileBytes` is the most that one request can write.
   */
  withFiles<T>(
    context: Context,
    fileBytes: number,
    task: (session: Session, write: (files: Files) => Promise<void>) => Promise<T>,
  ): Promise<T> {
    return this.#inTurn(context, undefined, ({ session, unseen }) =>
      task(session, async (files) => {
        for await (const { paths, result } of writeInCalls(session, files, fileBytes)) {
          const { outcome, error, record } = result;
          unseen.add(record.sequence, outcome === "ok" ? paths : undefined);
          await this.#report(result);
          if (outcome !== "ok") throw new MayHaveRunError(`the files were not written: ${error?.message ?? outcome}`);
        }
      }),
    );
  }

  /** Opens the session and wakes its sandbox. It ignores a failure, which the next call will report. */
  async warm(context: Context): Promise<void> {
    await this.#inTurn(context, undefined, ({ session }) => session.listFiles()).catch(() => {});
  }

  async #report(result: RunResult): Promise<void> {
    try {
      await this.#tool.settings.onRecord?.(result.record, { key: this.#key, result });
    } catch (cause) {
      throw new MayHaveRunError("the call ended, and its result was withheld because onRecord failed", { cause });
    }
  }

  /** Runs a task after those ahead of it. If the session turns out to be gone, the task runs again in a new one. */
  #inTurn<T>(context: Context, signal: AbortSignal | undefined, task: (turn: Turn) => Promise<T>): Promise<T> {
    const { client, minimumIsolation, access, widenGrants } = this.#tool.settings;
    const attempt = async () => {
      const asker = { user: this.#user, context, signal };
      const [grants = [], attributes] = await Promise.all([access.grants(asker), access.attributes(asker)]);
      const known = this.#open;
      // If the user's access has changed, opening the session again widens it or gives the refusal.
      const hasGrants = grants.every((name) => known?.session.grants.includes(name));
      if (known && hasGrants && sameAttributes(known.attributes, attributes ?? {})) {
        try {
          return await task({ ...known, grants });
        } catch (error) {
          if (!isSessionGone(error)) throw error;
          this.#open = undefined;
        }
      }
      const session = await client.openSession({
        key: this.#key,
        user: this.#user,
        attributes,
        minimumIsolation,
        grants,
        widenGrants,
        signal,
      });
      const unseen = known && session.id === known.session.id ? known.unseen : new UnseenCalls(session);
      this.#open = { session, unseen, attributes: attributes ?? {} };
      return task({ ...this.#open, grants });
    };
    return this.#queue.add(attempt, signal).catch((error) => {
      throw this.#withAdvice(error);
    });
  }

  /** Adds what the developer can do about it to a refusal for want of isolation. Other errors are unchanged. */
  #withAdvice(error: unknown): unknown {
    if (!(error instanceof NotDispatchedError) || error.reason !== "isolation") return error;
    const floor = this.#tool.settings.minimumIsolation;
    const sentences = [`${error.problem.replace(/\.$/, "")}.`, wording.meetFloor];
    // If this tool's floor is already the lowest, the floor that was missed is the operator's or the session's.
    if (floor !== "process") sentences.push(fill(wording.sdkLowerFloor, { floor }));
    return new NotDispatchedError("isolation", sentences.join(" "));
  }
}
