// Ties each of a session's calls to the turn of the chat that made it.
//
// A history that lacks a call does not say why. The call may have been stopped, lost, or compacted away, and then its
// effects must stay. So each request ID ends with a label: short hashes of the IDs of the turn's user message, and of
// the messages just before it. The receipt covers the label, and a new run can read it.

import type { UIMessage } from "ai";
import { hash } from "../record/digest.js";
import type { RunResult } from "../types.js";

// A request ID has room for 128 characters, of which 32 are random.
const ownChars = 8;
const earlierChars = 5;
const earlierMessages = 17;
const labelAtEnd = new RegExp(`\\.t([0-9a-f]{${ownChars}})-((?:[0-9a-f]{${earlierChars}})*)$`);

async function shortHash({ id }: UIMessage, chars: number): Promise<string> {
  return (await hash(String(id))).slice(0, chars);
}

/** The label of the turn that answers the latest of the user's messages. Undefined if there is none. */
export async function turnLabel(messages: readonly UIMessage[]): Promise<string | undefined> {
  const index = messages.map(({ role }) => role).lastIndexOf("user");
  const own = messages[index];
  if (!own) return undefined;
  const earlier = messages.slice(Math.max(0, index - earlierMessages), index);
  const hashes = await Promise.all(earlier.map((message) => shortHash(message, earlierChars)));
  return `t${await shortHash(own, ownChars)}-${hashes.join("")}`;
}

/**
 * What has become of the turn that made a call. It is `kept` in the chat, is being `answered again`, or has been
 * `removed` by an edit or an undo. It is `unknown` if the call has no label, or its part of the chat was compacted.
 */
export type Fate = "kept" | "answered again" | "removed" | "unknown";

/** Returns a function that tells the fate of a verified call. The last of the messages is the one to be answered. */
export async function fatesIn(messages: readonly UIMessage[]): Promise<(result: RunResult) => Fate> {
  const hashes = await Promise.all(messages.map((message) => shortHash(message, ownChars)));
  const answered = hashes.pop();
  const newestKept = hashes.at(-1)?.slice(0, earlierChars);
  return ({ requestId }) => {
    const [, own, earlier = ""] = labelAtEnd.exec(requestId) ?? [];
    if (!own) return "unknown";
    if (own === answered) return "answered again";
    if (hashes.includes(own)) return "kept";
    // An edit or an undo cuts the chat's end off, so what is now its end came before the call. Compaction cuts its start.
    const earlierHashes: string[] = earlier.match(new RegExp(`.{${earlierChars}}`, "g")) ?? [];
    return newestKept === undefined || earlierHashes.includes(newestKept) ? "removed" : "unknown";
  };
}
