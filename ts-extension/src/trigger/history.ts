import type { UIMessage } from "ai";
import type { History } from "../tool/conversation.js";
import type { Checkpoint } from "../types.js";

/**
 * Finds which results the model has seen. It recognises them by their shape, because an agent may give the tool any
 * name.
 */
export function historyOf(messages: UIMessage[]): History {
  const history: History = new Map();
  for (const part of messages.flatMap(({ parts }) => parts)) {
    if (!("output" in part) || !part.output) continue;
    const { sessionSha256, sequence }: Partial<Checkpoint> = part.output;
    if (typeof sessionSha256 !== "string" || typeof sequence !== "number" || !Number.isSafeInteger(sequence)) continue;
    history.set(sessionSha256, Math.max(sequence, history.get(sessionSha256) ?? 0));
  }
  return history;
}
