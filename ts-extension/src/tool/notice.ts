import type { RunResult } from "../types.js";
import * as wording from "../wording.gen.js";

interface Before {
  /** The model's earlier results came from a session that is gone. */
  expired: boolean;
  /** This session has run cells, so the model expects their variables. */
  hadCells: boolean;
}

/** Tells the model about state that was lost through no fault of its code. Empty if there is nothing to tell. */
export function noticeOf({ outcome, state, record }: RunResult, { expired, hadCells }: Before): string {
  const sentences: string[] = [];
  // A fork's first record has an origin, and the model expects the original's variables.
  const expectsVariables = hadCells || record.origin !== undefined;
  if (expired) {
    sentences.push(wording.noticeExpired);
  } else if (state.freshInterpreter && expectsVariables) {
    sentences.push(wording.noticeNewInterpreter);
  }
  if (outcome === "lost") sentences.push(wording.noticeLost, whatWasLost(state));
  return sentences.join(" ");
}

function whatWasLost({ stateKept, filesPersist }: RunResult["state"]): string {
  if (!filesPersist) return wording.lostEverything;
  return stateKept ? wording.lostNothing : wording.lostVariables;
}
