import type { BrokeredCall, RunResult } from "../types.js";
import { clip } from "./clip.js";

/** The changing API calls of a cell that did not end well, so that a model does not make them twice. */
export interface ApiChanges {
  warning: string;
  /** Each like `crm: POST /orders -> 201`, in order. */
  calls: string[];
  /** How many more did not fit. They came between the first and the last that are listed. */
  omitted?: number;
}

const pathChars = 200;
const encoder = new TextEncoder();

/** The warning is given whatever the budget. `bytes` is how much of the budget the list took. */
export function apiChanges(result: RunResult, budget: number): { changes?: ApiChanges; bytes: number } {
  const lines = result.calls.filter(({ sent, changes }) => sent && changes).map(callLine);
  if (lines.length === 0) return { bytes: 0 };

  // Both ends are kept, since the last calls show how far a loop got.
  const head: string[] = [];
  const tail: string[] = [];
  let bytes = 0;
  while (head.length + tail.length < lines.length) {
    const fromEnd = tail.length < head.length;
    const line = lines.at(fromEnd ? -1 - tail.length : head.length) ?? "";
    const size = encoder.encode(line).length;
    if (bytes + size > budget) break;
    bytes += size;
    (fromEnd ? tail : head).push(line);
  }
  const omitted = lines.length - head.length - tail.length;
  const warning =
    `This code had already sent ${lines.length === 1 ? "1 API call that changes" : `${lines.length} API calls that change`} data. ` +
    "API calls are not undone, even by a rollback. Check what took effect before you send any again.";
  return { changes: { warning, calls: [...head, ...tail.reverse()], ...(omitted > 0 && { omitted }) }, bytes };
}

function callLine({ grant, method, path, status }: BrokeredCall): string {
  return `${grant}: ${method} ${clip(path, pathChars)} -> ${status || "no answer, may have taken effect"}`;
}
