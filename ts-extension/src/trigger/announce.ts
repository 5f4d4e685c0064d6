// Tells the model, and the user, what became of the chat's attachments.

import { taskContext } from "@trigger.dev/core/v3";
import { logger } from "@trigger.dev/sdk";
import { chat } from "@trigger.dev/sdk/ai";
import type { ModelMessage } from "ai";
import { NotDispatchedError, type PlimsollError } from "../errors.js";
import { fill } from "../fill.js";
import { clip } from "../tool/clip.js";
import * as wording from "../wording.gen.js";
import type { Attachment, Placement } from "./attachments.js";

/** The data of a `data-plimsoll-attachment-error` part. It names a file that could not be taken. Show it as text. */
export interface AttachmentError {
  /** The user's message that has the file. */
  messageId: string;
  filename: string;
  problem: string;
}

const textChars = 300;

/**
 * Adds a note to the model's messages with all that it has not been told. `history` is those messages, if the hook's
 * event has them. The note has the user's role, because it quotes names that the user chose.
 */
export function announce(placements: readonly Placement[], history: readonly ModelMessage[] = []): void {
  const told = history.flatMap(linesOfNote);
  const isNews = (placement: Placement) => {
    const isFresh = placement.attachment.isNew || ("name" in placement && placement.justWritten);
    const gist = gistOf(placement);
    return isFresh || !told.some((line) => line.startsWith(gist));
  };
  const news = placements.filter(isNews);
  if (news.length === 0) return;
  if (taskContext.isInsideTask) {
    chat.inject([{ role: "user", content: [wording.sdkAttachmentNote, ...news.map(sentenceFor)].join("\n") }]);
  }
  for (const placement of news) {
    if ("error" in placement) tellUser(placement.attachment, placement.error);
  }
}

function linesOfNote({ role, content }: ModelMessage): string[] {
  const isNote = role === "user" && typeof content === "string" && content.startsWith(wording.sdkAttachmentNote);
  return isNote ? content.split("\n") : [];
}

/** The start of a placement's sentence. A failure is told once, even if its cause then changes. */
function gistOf(placement: Placement): string {
  if (!("error" in placement)) return sentenceFor(placement);
  const { number, filename } = placement.attachment;
  const [start = ""] = wording.sdkAttachmentFailed.split("{{problem}}");
  return fill(start, { number, filename: quoted(filename) });
}

function sentenceFor(placement: Placement): string {
  const { number, filename } = placement.attachment;
  const about = { number, filename: quoted(filename) };
  if ("error" in placement) {
    const problem = clip(placement.error.problem, textChars).replace(/\s+/g, " ").replace(/\.$/, "");
    return fill(wording.sdkAttachmentFailed, { ...about, problem });
  }
  const sentence = placement.name === filename ? wording.sdkAttachmentSaved : wording.sdkAttachmentRenamed;
  return fill(sentence, { ...about, path: quoted(`/work/${placement.name}`) });
}

export function quoted(name: string): string {
  return JSON.stringify(clip(name, textChars));
}

/** Outside a task there is no chat to tell, so a new attachment's failure is thrown. */
function tellUser({ messageId, filename, isNew }: Attachment, error: PlimsollError): void {
  if (!taskContext.isInsideTask) {
    if (!isNew) return;
    const problem = `the attachment ${quoted(filename)} was not taken: ${error.problem}`;
    throw error instanceof NotDispatchedError
      ? new NotDispatchedError(error.reason, problem, { cause: error, code: error.code })
      : error;
  }
  const data: AttachmentError = { messageId, filename: clip(filename, textChars), problem: error.problem };
  logger.warn("An attachment was not put into the sandbox.", { ...data });
  chat.response.write({ type: "data-plimsoll-attachment-error", data });
}
