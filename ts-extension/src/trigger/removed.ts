// Finds the calls of a session that a regenerate, an edit or an undo has taken out of its chat.

import type { UIMessage } from "ai";
import { hasSection, sequenceBefore } from "../tool/undone.js";
import type { RunRecord, Session, StoredCall } from "../types.js";
import { recordsIn } from "./history.js";
import { type Fate, fatesIn } from "./turn-label.js";

/** Each costs a request to the daemon. The limit is reached only if the chat has been compacted, or cut very far back. */
const callsLookedAt = 120;

/** What lies between the session's present state and the latest call that the chat still has. All are oldest first. */
export interface Removed {
  /** The removed calls that ran code or wrote attachments. */
  calls: StoredCall[];
  /** The calls of code that may have been removed, or may only have been lost or compacted. They are not undone. */
  doubtful: StoredCall[];
  /** The rewinds of removed turns. What they could not undo was told to the model in those turns. */
  rewinds: StoredCall[];
  /** The writes that are no turn's, such as those of `attach`. */
  otherWrites: StoredCall[];
}

export function runsCode({ request }: StoredCall): boolean {
  return request.code !== undefined || request.steps !== undefined;
}

/**
 * `records` is the session's verified chain. The messages may come from a browser, so a result in them counts only if
 * the chain has its very record, and every label is read from a verified call.
 */
export async function findRemoved(
  session: Session,
  records: readonly RunRecord[],
  messages: readonly UIMessage[],
): Promise<Removed> {
  const inHistory = recordsIn(messages);
  const fateOf = await fatesIn(messages);
  const found: { call: StoredCall; fate: Fate }[] = [];
  let record = records.at(-1);
  while (record && !inHistory.has(record.recordSha256) && found.length < callsLookedAt) {
    // A resume goes with the call that began its cell.
    if (hasSection(record, "request.resume")) {
      record = records[record.sequence - 2];
      continue;
    }
    const call = await session.callAt(record.sequence);
    const fate = fateOf(call.result);
    if (fate === "kept") break;
    found.unshift({ call, fate });
    record = records[sequenceBefore(call) - 1];
  }

  // Compaction takes the oldest results first. So if an older one is still there, these calls may have gone another way.
  const followsKeptResult = record !== undefined && inHistory.has(record.recordSha256);
  const removed: Removed = { calls: [], doubtful: [], rewinds: [], otherWrites: [] };
  for (const { call, fate } of found) {
    const isTakenOut = fate === "removed" || fate === "answered again";
    if (call.request.rewind) {
      if (isTakenOut) removed.rewinds.push(call);
    } else if (runsCode(call)) {
      if (isTakenOut) removed.calls.push(call);
      else if (fate === "unanswered" || (fate === "gone" && followsKeptResult)) removed.doubtful.push(call);
    } else if (fate === "removed") {
      // The attachments of a message that is answered again are still in the chat, and so are left out.
      removed.calls.push(call);
    } else if (fate === "unlabelled") {
      removed.otherWrites.push(call);
    }
  }
  return removed;
}
