// Answers a cell's pauses, until it ends or has to wait for a person.

import { MayHaveRunError, NotDispatchedError, PlimsollError } from "../errors.js";
import type { RunOptions, RunResult, Session } from "../types.js";
import { claimPause, isPaused, resume } from "./raw.js";
import { failureText, outputJson, type Prepare, type PreparedCall, parseToolInput, ToolError } from "./tool.js";
import type { Answer, PausedResult, PendingCall, PendingTool, RunWithToolsOptions } from "./types.js";

/** Each call that needs approval is approved, denied, or left undefined to wait for a person. */
export type Decisions = (boolean | undefined)[];

export interface ExchangeOptions extends Pick<RunWithToolsOptions, "signal" | "onOutput" | "onToolError"> {
  tools: ReadonlyMap<string, Prepare>;
  /** Gives a decision for each of those calls of a pause that need approval. */
  decide(calls: PendingCall[], paused: PausedResult): Promise<Decisions>;
  /** Asked for each resume, so that a token is fresh. */
  credentials(): Promise<RunOptions["credentials"]>;
  /** Gets each new result, and is awaited. */
  onResult?: ((result: RunResult) => Promise<void>) | undefined;
}

/** A pending call, with its answer if that is known without running anything. */
interface Step {
  call: PendingCall;
  needsApproval: boolean;
  prepared?: PreparedCall;
  answer?: Answer;
}

/** How long a cancel may take. A pause that outlasts it can be cancelled later. */
const cancelWaitMs = 5000;

/** It runs no tool twice: a pause's tools run only after all of its approvals, and only for its first claimant. */
export class Exchange {
  /** The results that this exchange has added to the chain. */
  readonly results: RunResult[] = [];
  /** The calls whose tools it has started, or has found that another worker may have. */
  readonly started: PendingTool[] = [];
  /** What the last result's cell waits for a person to decide. */
  undecided: PendingCall[] = [];
  readonly #session: Session;
  readonly #options: ExchangeOptions;
  #asked: readonly string[] = [];

  constructor(session: Session, options: ExchangeOptions) {
    this.#session = session;
    this.#options = options;
  }

  /** Takes a new cell's first result, and answers its pauses. */
  async begin(first: RunResult): Promise<void> {
    await this.#orCancel(first, async () => {
      await this.#add(first);
      await this.#answerFrom(first);
    });
  }

  /**
   * Answers a pause that has waited, and those that follow it. `asked` has the IDs of the calls that a person was asked
   * about. Their decisions hold even if a tool has since stopped needing them.
   */
  async goOn(paused: PausedResult, asked: readonly string[]): Promise<void> {
    this.#asked = asked;
    await this.#orCancel(paused, () => this.#answerFrom(paused));
  }

  /** If the task fails, this frees the session for other code. Some code has run, so the error is never a refusal. */
  async #orCancel(from: RunResult, task: () => Promise<void>): Promise<void> {
    try {
      await task();
    } catch (cause) {
      const last = this.results.at(-1) ?? from;
      if (!isPaused(last)) throw cause;
      const cancelled = await this.#cancel(last);
      if (cancelled && this.#options.signal?.aborted) return;
      const problem =
        cause instanceof PlimsollError ? cause.problem : "the application failed to decide on an approval";
      const ending = cancelled ? "was cancelled" : "could not go on";
      throw new MayHaveRunError(`the cell paused and ${ending}: ${problem}`, { cause });
    }
  }

  async #cancel({ record }: PausedResult): Promise<boolean> {
    const signal = AbortSignal.timeout(cancelWaitMs);
    const options = { sequence: record.sequence, cancel: true, signal, onOutput: this.#options.onOutput };
    const result = await resume(this.#session, options).catch(() => undefined);
    if (result) await this.#add(result);
    return result !== undefined;
  }

  async #add(result: RunResult): Promise<void> {
    this.results.push(result);
    await this.#options.onResult?.(result);
  }

  async #answerFrom(from: RunResult): Promise<void> {
    for (let result = from; isPaused(result); ) {
      const paused = result;
      const steps = await this.#unlessAborted(() => this.#plan(paused));
      if (this.undecided.length > 0) return;
      const runsTools = steps.some(({ answer }) => !answer);
      if (runsTools && !(await claimPause(this.#session, paused.record.sequence))) {
        this.started.push(...steps.flatMap(({ call, answer }) => (answer || call.approval ? [] : [call])));
        throw new MayHaveRunError("another worker had begun to run its tools, so they were not run again");
      }
      const answers = await this.#unlessAborted(() => Promise.all(steps.map((step) => this.#answer(step))));
      result = await this.#resume(paused, answers);
      await this.#add(result);
    }
  }

  /** Checks each call's input, and gets the decisions. It runs no tool. */
  async #plan(paused: PausedResult): Promise<Step[]> {
    const steps = await Promise.all(paused.pending.map((call) => this.#prepare(call, paused)));
    const toDecide = steps.filter(({ needsApproval }) => needsApproval);
    const calls = toDecide.map(({ call }) => call);
    const decisions = calls.length > 0 ? await this.#options.decide(calls, paused) : [];
    for (const [index, step] of toDecide.entries()) {
      const approved = decisions[index];
      if (approved === undefined) this.undecided.push(step.call);
      else if (!approved || step.call.approval) step.answer = { id: step.call.id, approved };
    }
    return steps;
  }

  async #prepare(call: PendingCall, { record }: PausedResult): Promise<Step> {
    if (call.approval) return { call, needsApproval: true };
    const { tools, signal } = this.#options;
    const id = `${record.sessionSha256.slice(0, 16)}-${record.sequence}-${call.id}`;
    try {
      const prepare = tools.get(call.tool);
      if (!prepare) throw new ToolError("the application no longer has this tool");
      const prepared = await prepare(parseToolInput(call.input), { id, signal });
      return { call, needsApproval: prepared.needsApproval || this.#asked.includes(call.id), prepared };
    } catch (error) {
      return { call, needsApproval: false, answer: this.#failure(call, error) };
    }
  }

  async #answer({ call, prepared, answer }: Step): Promise<Answer> {
    if (answer) return answer;
    const tool = call as PendingTool;
    this.started.push(tool);
    try {
      return { id: tool.id, output: outputJson(await prepared?.run()) };
    } catch (error) {
      return this.#failure(tool, error);
    }
  }

  #failure(call: PendingTool, error: unknown): Answer {
    try {
      this.#options.onToolError?.(error, call);
    } catch {
      // A logger that fails must not cost the cell the answers of tools that have run.
    }
    return { id: call.id, error: failureText(error) };
  }

  /** If the daemon refuses the outputs, as it does ones that are too large, the code gets errors that say so. */
  async #resume({ record }: PausedResult, answers: Answer[]): Promise<RunResult> {
    const { signal, onOutput } = this.#options;
    const options = { sequence: record.sequence, signal, onOutput, credentials: await this.#options.credentials() };
    try {
      return await resume(this.#session, { ...options, answers });
    } catch (refusal) {
      const isAboutRequest = refusal instanceof NotDispatchedError && refusal.reason === "request" && !refusal.code;
      if (!isAboutRequest) throw refusal;
      const error = `the tool ran, but its result could not be delivered: ${refusal.problem}`;
      const withoutOutputs = answers.map((answer) => ("output" in answer ? { id: answer.id, error } : answer));
      return resume(this.#session, { ...options, answers: withoutOutputs });
    }
  }

  /** A tool or an approver that ignores the signal does not keep a stopped cell waiting. */
  #unlessAborted<T>(task: () => Promise<T>): Promise<T> {
    const { signal } = this.#options;
    return new Promise((resolve, reject) => {
      const onAbort = () => reject(new MayHaveRunError("it was stopped", { cause: signal?.reason }));
      if (signal?.aborted) return onAbort();
      signal?.addEventListener("abort", onAbort);
      task()
        .then(resolve, reject)
        .finally(() => signal?.removeEventListener("abort", onAbort));
    });
  }
}

/** Asks about one call at a time, as a person would want. Only `true` approves. */
export async function decideInTurn(calls: PendingCall[], approve: (call: PendingCall) => unknown): Promise<Decisions> {
  const decisions: Decisions = [];
  for (const call of calls) decisions.push((await approve(call)) === true);
  return decisions;
}
