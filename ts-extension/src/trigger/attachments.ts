// Copies the files that a user attached to chat messages into the session's work directory.

import type { UIMessage } from "ai";
import { isSessionGone, NotDispatchedError, PlimsollError } from "../errors.js";
import { hash } from "../record/digest.js";
import { attachedListPath } from "../tool/unseen.js";
import type { Files, Session } from "../types.js";
import { AttachedList, type ListEntry } from "./attached-list.js";
import { contentAt, type Download } from "./content.js";
import { freeName, isNameFor } from "./file-name.js";

const refusedBefore = "it was refused when it was sent";

/** A file in one of the user's messages. */
export interface Attachment {
  messageId: string;
  /** Its place among the files of its message, from 0. */
  index: number;
  /** Its place among all of the chat's attachments, from 1. */
  number: number;
  filename: string;
  url: string;
  /** Whether it came with the message that this turn answers. */
  isNew: boolean;
}

/** Where an attachment is, or why it is not in the sandbox. `justWritten` is true if this turn put it there. */
export type Placement = { attachment: Attachment } & (
  | { name: string; justWritten: boolean }
  | { error: PlimsollError }
);

export function attachmentsIn(messages: readonly UIMessage[]): Attachment[] {
  const all: Attachment[] = [];
  for (const message of messages.filter(({ role }) => role === "user")) {
    const isNew = message === messages.at(-1);
    const files = message.parts.filter((part) => part.type === "file");
    for (const [index, { filename, url }] of files.entries()) {
      all.push({
        messageId: message.id,
        index,
        number: all.length + 1,
        filename: filename || "attachment",
        url,
        isNew,
      });
    }
  }
  return all;
}

/**
 * Writes each attachment that the session has not had, and says what became of each. It leaves out those that the code
 * has since removed. One that fails does not stop the others.
 */
export async function attachMissing(
  session: Session,
  attachments: readonly Attachment[],
  download: Download | undefined,
  write: (files: Files) => Promise<void>,
): Promise<Placement[]> {
  const paths = new Set((await session.listFiles()).map(({ path }) => path));
  const list = new AttachedList(paths.has(attachedListPath) ? await session.readFile(attachedListPath) : undefined);
  const topNames = [...paths].map((path) => path.split("/")[0] ?? "");
  const taken = new Set([attachedListPath, ...topNames, ...list.names()]);

  /** Writes the list together with the file, so that a crash cannot leave one without the other. */
  const save = (entry: ListEntry, files: Files) =>
    list.add(entry, (text) => write({ ...files, [attachedListPath]: text }));

  async function attach({ messageId, index, filename, url }: Attachment): Promise<string> {
    const entry = { messageId, index, urlSha256: await hash(url) };
    const name = freeName(filename, taken);
    // The name stays taken unless it is certain that nothing was written.
    taken.add(name);
    try {
      await save({ ...entry, name }, { [name]: await contentAt(url, download) });
    } catch (error) {
      if (error instanceof NotDispatchedError) taken.delete(name);
      // A file that is too large would be downloaded and refused again in every later turn.
      const isForGood = error instanceof NotDispatchedError && error.reason === "request" && !error.code;
      if (isForGood) await save(entry, {}).catch(() => {});
      throw error;
    }
    return name;
  }

  const placements: Placement[] = [];
  for (const attachment of attachments) {
    if (list.hasWholeMessage(attachment.messageId)) continue;
    const entry = list.find(attachment.messageId, attachment.index);
    if (entry && !(await needsAnotherTry(attachment, entry))) {
      // The code can edit the list, and the model's note has the user's role. So the list supplies no text of its own.
      const { name } = entry;
      if (name === undefined) placements.push({ attachment, error: new NotDispatchedError("request", refusedBefore) });
      else if (paths.has(name) && isNameFor(attachment.filename, name))
        placements.push({ attachment, name, justWritten: false });
      continue;
    }
    try {
      placements.push({ attachment, name: await attach(attachment), justWritten: true });
    } catch (error) {
      // If the session has gone, the caller starts again in a new one.
      if (!(error instanceof PlimsollError) || isSessionGone(error)) throw error;
      placements.push({ attachment, error });
    }
  }
  return placements;
}

/**
 * The newest message may have been sent again, or edited to hold another file under the same ID. An older one's URL is
 * not compared, because an application may sign it anew for each turn.
 */
async function needsAnotherTry({ isNew, url }: Attachment, entry: ListEntry): Promise<boolean> {
  return isNew && (entry.name === undefined || entry.urlSha256 !== (await hash(url)));
}
