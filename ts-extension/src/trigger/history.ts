import type { UIMessage } from "ai";
import type { Checkpoint } from "../types.js";

/** Finds the tool's newest result by its shape, since an agent may give the tool any name. */
export function lastResult(messages: UIMessage[]): Checkpoint | undefined {
  let last: Checkpoint | undefined;
  for (const part of messages.flatMap(({ parts }) => parts)) {
    const { sessionSha256, sequence, recordSha256 }: Partial<Checkpoint> = ("output" in part && part.output) || {};
    if (typeof sessionSha256 !== "string" || typeof recordSha256 !== "string") continue;
    if (typeof sequence !== "number" || !Number.isSafeInteger(sequence) || sequence < 1) continue;
    if (sessionSha256 !== last?.sessionSha256 || sequence > last.sequence) {
      last = { sessionSha256, sequence, recordSha256 };
    }
  }
  return last;
}
