// Decides on the calls of a model's cell that need approval, or leaves them to the user.

import { fill } from "../fill.js";
import { type Decisions, decideInTurn } from "../pause/exchange.js";
import type { PausedResult, PendingCall } from "../pause/types.js";
import { utf8Length } from "../text.js";
import * as wording from "../wording.gen.js";
import { type CallToApprove, callList, toCallToApprove } from "./approvals.js";

/** How an adapter asks the user. */
export interface Asking {
  /** The same for all the calls that a model made in one step. */
  step: unknown;
  /** What the user has said of a call so far. */
  decisionOn(recordSha256: string, call: CallToApprove): boolean | undefined;
}

/** Nobody can approve a call that is shown in part, and what is shown goes into the model's context too. */
const bytesShown = 65_536;

export class Approver {
  readonly #approve: ((call: PendingCall) => unknown) | undefined;
  readonly #asking: Asking | undefined;
  /** The calls that were denied with nobody asked. */
  readonly #unasked: PendingCall[] = [];

  constructor(approve: ((call: PendingCall) => unknown) | undefined, asking: Asking | undefined) {
    this.#approve = approve;
    this.#asking = asking;
  }

  async decide(calls: PendingCall[], { record }: PausedResult): Promise<Decisions> {
    if (this.#approve) return decideInTurn(calls, this.#approve);
    let room = bytesShown;
    return calls.map((call) => {
      const shown = toCallToApprove(call);
      const bytes = utf8Length(JSON.stringify(shown));
      if (!this.#asking || bytes > room) {
        this.#unasked.push(call);
        return false;
      }
      room -= bytes;
      return this.#asking.decisionOn(record.recordSha256, shown);
    });
  }

  /** Tells the model of the denials that were not the user's. */
  notice(): string {
    if (this.#unasked.length === 0) return "";
    return fill(this.#asking ? wording.sdkTooLargeToAsk : wording.sdkCannotAsk, { calls: callList(this.#unasked) });
  }
}
