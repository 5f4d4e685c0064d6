// One call of a model's: its code's results, from the first to the one that ends it or waits for the user.

import { answered, callsOf } from "../code-mode/abandoned.js";
import { callList, type PausedOutput, toCallToApprove } from "../code-mode/approvals.js";
import type { Approver } from "../code-mode/approver.js";
import { MayHaveRunError, PlimsollError } from "../errors.js";
import { fill } from "../fill.js";
import { Exchange, type ExchangeOptions } from "../pause/exchange.js";
import { joinResults } from "../pause/join.js";
import type { Pause, PausedResult } from "../pause/types.js";
import type { RunResult, Session, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";
import { hasFailed } from "./output.js";

/** What the model is given of its cell. */
export interface CellReport {
  result: RunResult;
  /** The sequence of the first record that `result` covers. */
  firstSequence: number;
  notices: string[];
  paused?: PausedOutput;
}

export class ModelCell {
  readonly #session: Session;
  readonly #approver: Approver;
  readonly #exchange: Exchange;

  constructor(session: Session, approver: Approver, options: Omit<ExchangeOptions, "decide">) {
    this.#session = session;
    this.#approver = approver;
    this.#exchange = new Exchange(session, { ...options, decide: (...args) => approver.decide(...args) });
  }

  /** Takes a new cell's first result. */
  async begin(first: RunResult): Promise<CellReport> {
    await this.#namingTools(this.#exchange.begin(first));
    return this.#report(this.#exchange.results);
  }

  async goOn(pause: Pause, paused: PausedResult, asked: readonly string[]): Promise<CellReport> {
    await this.#namingTools(this.#exchange.goOn(paused, asked));
    const { results } = this.#exchange;
    if (results.length === 0) return this.#report([paused]);
    // A model that is told of a failure may run it all again, so it needs to know what the earlier parts did.
    const earlier = hasFailed(joinResults(results)) ? await callsOf(this.#session, pause).catch(() => []) : [];
    return this.#report(results, { wasResumed: true, earlier });
  }

  #report(results: RunResult[], { wasResumed = false, earlier = [] as StoredCall[] } = {}): CellReport {
    const joined = joinResults(results);
    const result = { ...joined, calls: [...earlier.flatMap((call) => call.result.calls), ...joined.calls] };
    const report = { result, firstSequence: results[0]?.record.sequence ?? 0, notices: [this.#approver.notice()] };
    if (results.at(-1)?.state.rolledBack && (wasResumed || results.length > 1)) {
      result.state = { ...result.state, rolledBack: false };
      report.notices.push(wording.rolledBackToPause);
    }
    // In either case the model may run the code again.
    if (hasFailed(result) || result.pending) report.notices.push(this.#toolsCalled(earlier));
    if (!result.pending) return report;

    const { sequence, recordSha256 } = result.record;
    report.notices.push(wording.sdkPaused);
    return { ...report, paused: { sequence, recordSha256, calls: this.#exchange.undecided.map(toCallToApprove) } };
  }

  /** Adds to an error which tools had been started. */
  async #namingTools(task: Promise<void>): Promise<void> {
    try {
      await task;
    } catch (cause) {
      const tools = this.#toolsCalled([]);
      if (!tools || !(cause instanceof PlimsollError)) throw cause;
      throw new MayHaveRunError(`${cause.problem}. ${tools}`, { cause });
    }
  }

  #toolsCalled(earlier: StoredCall[]): string {
    // A result lists its API calls by itself.
    const calls = [...answered(earlier).filter(({ tool }) => tool), ...this.#exchange.started];
    return calls.length > 0 ? fill(wording.sdkToolsCalled, { calls: callList(calls) }) : "";
  }
}
