// Shows a rewind, and which calls it has undone. Only the application can make one.

import type { LastingCall, RunResult } from "../src/index.js";
import { callList, element } from "./dom.js";
import { count } from "./format.js";
import { callView } from "./result.js";

/** The elements that show a rewind which was made. */
export function rewindViews({ state, lasting = [], lastingTotal = 0 }: RunResult): HTMLElement[] {
  const note = state.stateKept ? "Variables and files went back." : "The files went back, and the variables are gone.";
  if (lastingTotal === 0) return [element("p", "note", note)];
  const calls = callList(`${count(lastingTotal, "call")} could not be undone`, lasting.map(lastingView));
  return [element("p", "note", note), calls];
}

function lastingView(call: LastingCall): HTMLElement {
  if (call.api) return callView(call.api);
  const what = element("span", "", element("code", "", `tools.${call.tool}(${call.input})`));
  return element("li", "", element("b", "", call.answered ? "ran" : "may have run"), what);
}

/**
 * Gives, for each call whose changes are not in the present state, the rewind that took them back. `rewinds` has the
 * target of each rewind that was made, by its sequence. A later rewind can bring an undone call's changes back.
 */
export function undoneBy(rewinds: ReadonlyMap<number, number>, newest: number): Map<number, number> {
  const undone = new Map<number, number>();
  let sequence = newest;
  while (sequence > 0) {
    const previous = Math.min(rewinds.get(sequence) ?? sequence, sequence - 1);
    for (let skipped = previous + 1; skipped < sequence; skipped++) undone.set(skipped, sequence);
    sequence = previous;
  }
  return undone;
}
