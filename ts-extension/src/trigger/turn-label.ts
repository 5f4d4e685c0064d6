// Ties each of a session's calls to the turn of the chat that made it.
//
// A history that lacks a call does not say why. The call may have been stopped, lost, or compacted away, and then its
// effects must stay. So each request ID ends with a label: short hashes of the turn's user message, and of the
// messages just before it. The receipt covers the label, and a new run can read it.

import type { UIMessage } from "ai";
import { hash } from "../record/digest.js";
import type { RunResult } from "../types.js";

// A request ID has room for 128 characters, of which 32 are random.
const ownChars = 8;
const earlierChars = 5;
const earlierMessages = 17;
const labelAtEnd = new RegExp(`\\.t([0-9a-f]{${ownChars}})-((?:[0-9a-f]{${earlierChars}})*)$`);

/** A signed URL or a data URL differs most at its end, and the whole of one can be megabytes. */
const urlEndChars = 200;

/** An edit can keep a message's ID, and change its files. */
async function ownHash({ id, parts }: UIMessage): Promise<string> {
  const files = parts.flatMap((part) =>
    part.type === "file" ? [part.filename, part.url.length, part.url.slice(-urlEndChars)] : [],
  );
  return (await hash(JSON.stringify([id, files]))).slice(0, ownChars);
}

/** An application can give each of its summaries the same ID. */
async function earlierHash({ id, parts }: UIMessage): Promise<string> {
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  return (await hash(JSON.stringify([id, texts]))).slice(0, earlierChars);
}

/** The label of the turn that answers the latest of the user's messages. Undefined if there is none. */
export async function turnLabel(messages: readonly UIMessage[]): Promise<string | undefined> {
  const index = messages.map(({ role }) => role).lastIndexOf("user");
  const own = messages[index];
  if (!own) return undefined;
  const earlier = await Promise.all(messages.slice(Math.max(0, index - earlierMessages), index).map(earlierHash));
  return `t${await ownHash(own)}-${earlier.join("")}`;
}

/**
 * What has become of the turn that made a call.
 *
 * - `kept`: the chat has its message, and an answer after that.
 * - `unanswered`: the chat has its message, and no answer. The turn may have failed, or been steered and then regenerated.
 * - `answered again`: its message is the one to be answered.
 * - `removed`: an edit or an undo has taken its message out.
 * - `gone`: its message is not there, most likely because it was compacted.
 * - `unlabelled`: the call is no turn's.
 */
export type Fate = "kept" | "unanswered" | "answered again" | "removed" | "gone" | "unlabelled";

/** Returns a function that tells the fate of a verified call. The last of the messages is the one to be answered. */
export async function fatesIn(messages: readonly UIMessage[]): Promise<(result: RunResult) => Fate> {
  const hashes = await Promise.all(messages.map(ownHash));
  const lastAnswer = messages.map(({ role }) => role).lastIndexOf("assistant");
  const previous = messages.at(-2);
  const previousHash = previous && (await earlierHash(previous));
  return ({ requestId }) => {
    const [, own, earlier = ""] = labelAtEnd.exec(requestId) ?? [];
    if (!own) return "unlabelled";
    const index = hashes.lastIndexOf(own);
    if (index === messages.length - 1) return "answered again";
    if (index >= 0) return index < lastAnswer ? "kept" : "unanswered";
    // An edit or an undo cuts the chat's end off, so what is now its end came before the call. Compaction cuts its start.
    const earlierHashes: string[] = earlier.match(new RegExp(`.{${earlierChars}}`, "g")) ?? [];
    return previousHash === undefined || earlierHashes.includes(previousHash) ? "removed" : "gone";
  };
}
