import { cancelAbandoned, findPause } from "../code-mode/abandoned.js";
import { callList, type PauseName, toCallToApprove } from "../code-mode/approvals.js";
import { Approver, type Asking } from "../code-mode/approver.js";
import { MayHaveRunError, NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import { runPausable } from "../pause/raw.js";
import type { Prepare } from "../pause/tool.js";
import type { PausedResult, PendingCall } from "../pause/types.js";
import { scalerFor } from "../pictures/scaler.js";
import { hash } from "../record/digest.js";
import { storeVariables } from "../rewind.js";
import { remote } from "../session.js";
import type { Files, Language, RunOptions, RunResult, Session, SessionKey } from "../types.js";
import * as wording from "../wording.gen.js";
import { type ExecuteCodeInput, parseInput } from "./input.js";
import { KeyedSession, type Turn } from "./keyed-session.js";
import { type CellReport, ModelCell } from "./model-cell.js";
import { mayHaveHadVariables, noticeOf, withLanguageHint } from "./notice.js";
import type { ToolSettings } from "./options.js";
import { type ExecuteCodeOutput, toOutput } from "./output.js";
import type { UnseenCalls } from "./unseen.js";
import { writeInCalls } from "./write.js";

/**
 * What a model has seen: for the hash of each session, the sequence of the latest result in its history. A conversation
 * updates it with each result that it delivers.
 */
export type History = Map<string, number>;

export interface CallOptions extends Pick<RunOptions, "signal" | "onOutput"> {
  /**
   * Given by a framework that keeps the model's history. Without it, the only calls known to be unseen are those that
   * were made through this object.
   */
  history?: History | undefined;
  /** The application's tools that the code may call. */
  tools?: ReadonlyMap<string, Prepare> | undefined;
  /** Given by an adapter that can ask the user for approval. */
  asking?: Asking | undefined;
  /** Given by an adapter that may later rewind the session. It names the chat's turn, and goes into each request ID. */
  label?: string | undefined;
}

/** What a task that runs no code of the model's is given. */
export interface SessionUse {
  session: Session;
  unseen: UnseenCalls;
  /** Gives the application a record that the task has added to the chain. */
  report(result: RunResult): Promise<void>;
}

/** What a conversation needs of its tool. */
interface Tool<Context> {
  settings: ToolSettings<Context>;
  defaultLanguage(): Promise<Language>;
  needsApprovals(grants: readonly string[]): Promise<boolean>;
}

/** A project's step is run by sh, and models write for bash. */
function bashStep(commands: string): string {
  return `exec bash -c '${commands.replaceAll("'", "'\\''")}'`;
}

/**
 * One key's session, as a model uses it. Each method takes the context that the application's functions of the user get.
 */
export class Conversation<Context> {
  readonly #tool: Tool<Context>;
  readonly #key: SessionKey;
  readonly #user: string | undefined;
  readonly #session: KeyedSession<Context>;
  /** Stands in for the history when the framework gives none. */
  readonly #ownHistory: History = new Map();
  /** The model's step whose cell waits for the user. Its other calls were made before it could know that. */
  #pausedInStep: unknown;
  /** The label and the kind of the latest call that had one. */
  #lastLabelled = "";

  constructor(tool: Tool<Context>, key: SessionKey, user: string | undefined) {
    this.#tool = tool;
    this.#key = key;
    this.#user = user;
    this.#session = new KeyedSession(tool.settings, key, user);
  }

  /**
   * Runs the model's code. If there is no verified result, it rejects with a message that is safe to show the model.
   */
  execute(input: ExecuteCodeInput, context: Context, options: CallOptions = {}): Promise<ExecuteCodeOutput> {
    return this.#inTurn(context, options, async (turn) => {
      const { code, language: named, shell, restart } = parseInput(input);
      const language = shell ? undefined : (named ?? (await this.#tool.defaultLanguage()));
      await this.#refuseIfToolsRanUnseen(turn, options);
      const send = () =>
        this.#afterStoring(turn, options.label, "code", () =>
          this.#send(turn, { code, language, restart }, context, options),
        );
      const { first, abandoned } = await this.#withoutPause(turn, send, options);
      const report = await this.#newCell(turn, turn.grants, context, options).begin(first);

      const { sequence, sessionSha256, origin } = first.record;
      const known = options.history ?? this.#ownHistory;
      const lastSeen = known.get(sessionSha256) ?? 0;
      // A fork's first record has an origin, and the model expects the original's variables.
      const hadCalls = lastSeen > 0 || (!options.history && sequence > 1) || origin !== undefined;
      const unaskedFresh = language !== undefined && first.state.freshInterpreter && !restart;
      const stateNotice = noticeOf(report.result, {
        code,
        // The model has results, and none is from this session.
        expired: known.size > 0 && lastSeen === 0,
        lostVariables: unaskedFresh && hadCalls && (await mayHaveHadVariables(turn.session, first, language)),
      });
      const result = language && !named ? withLanguageHint(report.result, language) : report.result;
      // The notice of an abandoned cell tells of the record that cancelled it.
      const firstSequence = abandoned?.sequence ?? sequence;
      const notices = [abandoned?.notice ?? "", stateNotice, ...report.notices];
      return this.#deliver(turn, { ...report, result, firstSequence, notices }, options);
    });
  }

  /** Goes on with a cell that waited for the user. If a worker died after resuming it, it goes on from where it is now. */
  resume(name: PauseName, context: Context, options: CallOptions): Promise<ExecuteCodeOutput> {
    return this.#session.inTurn(context, options.signal, async (turn) => {
      const { pause } = await turn.session.info();
      const named = pause && pause.firstSequence <= name.sequence ? await findPause(turn.session, name) : undefined;
      if (!pause || !named) throw await this.#pauseGone(turn, name, options);
      const isNamed = pause.sequence === name.sequence;
      const paused = isNamed ? named : ((await turn.session.callAt(pause.sequence)).result as PausedResult);
      const lacking = pause.grants.find((grant) => !turn.grants.includes(grant));
      if (lacking)
        throw new NotDispatchedError("permission", `this user no longer has the grant ${JSON.stringify(lacking)}`);

      const cell = this.#newCell(turn, pause.grants, context, options);
      const isDecided = (call: PendingCall) =>
        options.asking?.decisionOn(paused.record.recordSha256, toCallToApprove(call)) !== undefined;
      const report = await cell.goOn(
        pause,
        paused,
        paused.pending.filter(isDecided).map(({ id }) => id),
      );
      const stateNotice = noticeOf(report.result, { code: "", expired: false, lostVariables: false });
      return this.#deliver(turn, { ...report, notices: [stateNotice, ...report.notices] }, options);
    });
  }

  /** The verified result of a pause, whether or not its cell has gone on since. */
  pausedAt(name: PauseName, context: Context): Promise<PausedResult | undefined> {
    return this.#session.inTurn(context, undefined, ({ session }) => findPause(session, name));
  }

  /**
   * Runs a task in its turn, with the session and a function that writes files. The model's next result names those
   * files. `fileBytes` is the most that one request can write.
   */
  withFiles<T>(
    context: Context,
    { fileBytes, label }: { fileBytes: number; label?: string | undefined },
    task: (session: Session, write: (files: Files) => Promise<void>) => Promise<T>,
  ): Promise<T> {
    return this.#inTurn(context, { label }, (turn) =>
      task(turn.session, (files) =>
        this.#afterStoring(turn, label, "files", () => this.#write(turn, files, fileBytes)),
      ),
    );
  }

  /** Runs a task in its turn. Its calls have the label. */
  withSession<T>(context: Context, label: string, task: (use: SessionUse) => Promise<T>): Promise<T> {
    return this.#inTurn(context, { label }, ({ session, unseen }) =>
      task({ session, unseen, report: (result) => this.#report(result) }),
    );
  }

  /** Opens the session and wakes its sandbox. It ignores a failure, which the next call will report. */
  async warm(context: Context): Promise<void> {
    await this.#session.inTurn(context, undefined, ({ session }) => session.listFiles()).catch(() => {});
  }

  #inTurn<T>(context: Context, { signal, label }: CallOptions, task: (turn: Turn) => Promise<T>): Promise<T> {
    return this.#session.inTurn(context, signal, (turn) =>
      label ? remote(turn.session).withLabel(label, () => task(turn)) : task(turn),
    );
  }

  /**
   * A rewind goes back to just before a turn's first write or its first code, so the variables are stored before each.
   * If that fails the call goes on, and only such a rewind may not be exact.
   */
  async #afterStoring<T>(turn: Turn, label: string | undefined, kind: string, send: () => Promise<T>): Promise<T> {
    const labelled = label ? `${label} ${kind}` : "";
    if (labelled && labelled !== this.#lastLabelled) await storeVariables(turn.session).catch(() => {});
    const sent = await send();
    this.#lastLabelled = labelled;
    return sent;
  }

  async #write({ session, unseen }: Turn, files: Files, fileBytes: number): Promise<void> {
    for await (const { paths, result } of writeInCalls(session, files, fileBytes)) {
      const { outcome, error, record } = result;
      unseen.add(record.sequence, outcome === "ok" ? paths : undefined);
      await this.#report(result);
      if (outcome !== "ok") throw new MayHaveRunError(`the files were not written: ${error?.message ?? outcome}`);
    }
  }

  /** Sends the model's code. Commands for the shell have no language. */
  async #send(
    { session, grants }: Turn,
    { code, language, restart }: ExecuteCodeInput,
    context: Context,
    { signal, onOutput, tools = new Map(), asking }: CallOptions,
  ): Promise<RunResult> {
    const { access, timeoutMs, approve } = this.#tool.settings;
    const asker = { user: this.#user, context, signal };
    const credentials = await access.credentials(asker, { call: grants, session: session.grants });
    const options = { timeoutMs, signal, onOutput, grants, credentials };
    if (!language) return session.runProject({ ...options, steps: [bashStep(code)] });
    const cell = { ...options, code, language, restart };
    const canPause = tools.size > 0 || ((asking || approve) && (await this.#tool.needsApprovals(grants)));
    return canPause ? runPausable(session, { ...cell, tools: [...tools.keys()] }) : session.run(cell);
  }

  /** After a stop or a retry, new code is often the same code. So the model hears of the tools that ran before any runs. */
  async #refuseIfToolsRanUnseen({ session, unseen }: Turn, { tools, history }: CallOptions): Promise<void> {
    if (!tools?.size) return;
    const { sequence, pause } = await session.info();
    if (pause) return; // Cancelling that cell tells the model.
    const calls = await unseen.takePending(sequence, history && (history.get(await hash(session.id)) ?? 0));
    if (calls.length === 0) return;
    throw new NotDispatchedError("request", fill(wording.sdkUnheardOf, { calls: callList(calls) }), {
      code: "cell_cut_off",
    });
  }

  /** Sends new code. If an earlier cell is still paused, the chat has moved on from it, so that one is cancelled first. */
  async #withoutPause(turn: Turn, send: () => Promise<RunResult>, { history, asking }: CallOptions) {
    try {
      return { first: await send() };
    } catch (error) {
      if (!(error instanceof NotDispatchedError) || error.code !== "paused") throw error;
    }
    if (asking && asking.step === this.#pausedInStep) throw new NotDispatchedError("request", wording.stillPaused);
    const { pause } = await turn.session.info();
    if (!pause) return { first: await send() };
    const lastSeen = (history ?? this.#ownHistory).get(await hash(turn.session.id)) ?? 0;
    const onResult = (result: RunResult) => {
      turn.unseen.toldOfPending(result.record.sequence);
      return this.#record(turn, result);
    };
    const abandoned = await cancelAbandoned(turn.session, pause, { lastSeen, onResult });
    return { first: await send(), abandoned };
  }

  /** What the model is told if the cell that it wants to resume has gone on without it. */
  async #pauseGone({ session, unseen }: Turn, { sequence }: PauseName, { signal }: CallOptions) {
    const head = (await session.info()).sequence;
    const since = await unseen.describe(head + 1, sequence, signal);
    return new MayHaveRunError(`${wording.pauseGone}. ${since}`.trimEnd());
  }

  #newCell(turn: Turn, grants: string[], context: Context, options: CallOptions): ModelCell {
    const { access, approve, onToolError } = this.#tool.settings;
    const { signal, onOutput, tools = new Map(), asking } = options;
    const approver = new Approver(approve && ((call) => approve(call, context)), asking);
    const asker = { user: this.#user, context, signal };
    return new ModelCell(turn.session, approver, {
      tools,
      signal,
      onOutput,
      onToolError,
      credentials: () => access.credentials(asker, { call: grants, session: turn.session.grants }),
      onResult: (result) => this.#record(turn, result),
    });
  }

  /** A result counts as unseen until it is sure to reach the model. */
  async #record({ unseen }: Turn, result: RunResult): Promise<void> {
    unseen.add(result.record.sequence);
    await this.#report(result);
  }

  async #deliver({ unseen }: Turn, report: CellReport, { signal, history, asking }: CallOptions) {
    const { result, firstSequence, notices, paused } = report;
    const { sessionSha256, sequence } = result.record;
    const lastSeen = history && (history.get(sessionSha256) ?? 0);
    const unseenNotice = await unseen.describe(firstSequence, lastSeen, signal);
    const notice = [unseenNotice, ...notices].filter(Boolean).join(" ");
    const { client, maxOutputBytes } = this.#tool.settings;
    const scale = scalerFor(client, { user: this.#user, signal });
    const output = await toOutput(result, { budget: maxOutputBytes, notice, paused, scale });
    if (!signal?.aborted) {
      (history ?? this.#ownHistory).set(sessionSha256, sequence);
      unseen.clear();
    }
    this.#pausedInStep = paused && asking?.step;
    return output;
  }

  async #report(result: RunResult): Promise<void> {
    try {
      await this.#tool.settings.onRecord?.(result.record, { key: this.#key, result });
    } catch (cause) {
      throw new MayHaveRunError("the call ended, and its result was withheld because onRecord failed", { cause });
    }
  }
}
