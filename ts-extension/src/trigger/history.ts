import type { UIMessage } from "ai";
import type { History } from "../tool/conversation.js";
import type { Checkpoint } from "../types.js";

/** Finds the tool's results by their shape, since an agent may give the tool any name. */
export function historyOf(messages: UIMessage[]): History {
  const history: History = new Map();
  for (const part of messages.flatMap(({ parts }) => parts)) {
    const { sessionSha256, sequence }: Partial<Checkpoint> = ("output" in part && part.output) || {};
    if (typeof sessionSha256 !== "string" || typeof sequence !== "number" || !Number.isSafeInteger(sequence)) continue;
    history.set(sessionSha256, Math.max(sequence, history.get(sessionSha256) ?? 0));
  }
  return history;
}
