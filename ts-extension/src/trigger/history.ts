import type { UIMessage } from "ai";
import type { History } from "../tool/conversation.js";
import type { Checkpoint } from "../types.js";

/**
 * Finds which results the model has seen. It recognises them by their shape, because an agent may give the tool any
 * name.
 */
export function historyOf(messages: UIMessage[]): History {
  const history: History = new Map();
  for (const { sessionSha256, sequence } of outputsIn(messages)) {
    if (typeof sessionSha256 !== "string" || typeof sequence !== "number" || !Number.isSafeInteger(sequence)) continue;
    history.set(sessionSha256, Math.max(sequence, history.get(sessionSha256) ?? 0));
  }
  return history;
}

/** The digests of the records that the results in these messages name. None of them has been verified. */
export function recordsIn(messages: readonly UIMessage[]): Set<unknown> {
  return new Set(outputsIn(messages).map(({ recordSha256 }) => recordSha256));
}

function outputsIn(messages: readonly UIMessage[]): Partial<Checkpoint>[] {
  return messages
    .flatMap(({ parts }) => parts)
    .flatMap((part) => ("output" in part && part.output ? [part.output] : []));
}
