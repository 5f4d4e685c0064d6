import { fill } from "../fill.js";
import type { BrokeredCall, RunResult } from "../types.js";
import * as wording from "../wording.gen.js";
import { clip } from "./clip.js";

/**
 * The API calls with which a failed or rolled-back cell may have changed data, so that a model does not make them
 * twice.
 */
export interface ApiChanges {
  warning: string;
  /** Each like `crm: POST /orders -> 201`, in order. */
  calls: string[];
  /** How many more did not fit. They came between the first and the last that are listed. */
  omitted?: number;
}

const pathChars = 200;
const encoder = new TextEncoder();

/**
 * Lists as many of a result's changing API calls as fit in `budget` bytes. `bytes` is how many they took. The warning
 * is given even if none fits, and `changes` is absent if there were none.
 */
export function apiChanges(result: RunResult, budget: number): { changes?: ApiChanges; bytes: number } {
  const lines = result.calls.filter(({ sent, changes }) => sent && changes).map(callLine);
  if (lines.length === 0) return { bytes: 0 };

  // Lines are taken from each end in turn, because the last calls show how far a loop got.
  let fromStart = 0;
  let fromEnd = 0;
  let bytes = 0;
  while (fromStart + fromEnd < lines.length) {
    const takeFromEnd = fromEnd < fromStart;
    const line = lines.at(takeFromEnd ? -1 - fromEnd : fromStart) ?? "";
    const size = encoder.encode(line).length;
    if (bytes + size > budget) break;
    bytes += size;
    if (takeFromEnd) fromEnd++;
    else fromStart++;
  }

  const count = lines.length;
  const counted = count === 1 ? wording.changesOneCall : fill(wording.changesSeveralCalls, { count });
  const changes: ApiChanges = {
    warning: fill(wording.changesWarning, { calls: counted }),
    calls: [...lines.slice(0, fromStart), ...lines.slice(count - fromEnd)],
  };
  const omitted = count - fromStart - fromEnd;
  if (omitted > 0) changes.omitted = omitted;
  return { changes, bytes };
}

export function callLine({ grant, method, path, status }: BrokeredCall): string {
  return fill(wording.changesCall, {
    grant,
    method,
    path: clip(path, pathChars),
    status: status || wording.changesNoAnswer,
  });
}
