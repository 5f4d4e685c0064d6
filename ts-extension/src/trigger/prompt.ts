// Decides what a model is shown of the user's attachments.

import type { FilePart, ModelMessage, TextPart, UserModelMessage } from "ai";
import { Plimsoll } from "../client.js";
import { fill } from "../fill.js";
import { type Scaler, scalerFor } from "../pictures/scaler.js";
import { anyModelTakes, fitsAmongFew, type Picture, pictureSize } from "../pictures/size.js";
import { onlyOptions } from "../validate.js";
import * as wording from "../wording.gen.js";
import { quoted } from "./announce.js";
import { contentAt, type Download } from "./content.js";

// A provider that refuses one picture refuses every later turn too, because the picture stays in the history. So these
// are within the limits of Anthropic's API, the strictest: 5 MB of base64 for a picture, and 32 MB for a request.
const pictureBytes = 3_750_000;
const allPictureBytes = 15_000_000;
/** Only the newest are tried, because each may cost a download in every turn. */
const picturesTried = 10;

/**
 * Replaces each file in the user's messages with its name. Its content is in the sandbox, would fill the model's
 * context, and is mostly of a type that providers refuse. The newest PNG, JPEG and GIF pictures are also kept, if they
 * are whole. Give `download` to fetch those that are not `data:` URLs. The daemon scales those that are too large.
 */
export function withAttachmentsAsNames(
  messages: readonly ModelMessage[],
  download?: Download,
): Promise<ModelMessage[]> {
  return withAttachments(messages, { download });
}

export interface AttachmentOptions {
  /** Fetches the pictures that are not `data:` URLs. */
  download?: Download | undefined;
  /** The daemon that scales pictures. Default: a client set up by `PLIMSOLL_URL` and `PLIMSOLL_TOKEN`. */
  client?: Plimsoll | undefined;
  /** The end user whose share of the daemon that uses. */
  user?: string | undefined;
}

/** {@link withAttachmentsAsNames} with more options. */
export async function withAttachments(
  messages: readonly ModelMessage[],
  options: AttachmentOptions = {},
): Promise<ModelMessage[]> {
  onlyOptions(options, ["download", "client", "user"]);
  const { download, client = new Plimsoll(), user } = options;
  const files = messages.flatMap(userParts).filter((part) => part.type === "file");
  const newestPictures = files
    .filter(({ mediaType }) => /^image\/(png|jpeg|gif)$/.test(mediaType))
    .slice(-picturesTried);
  const shown = new Map<FilePart, Picture>();
  const scale = scalerFor(client, { user });
  let room = allPictureBytes;
  for (const part of newestPictures.reverse()) {
    // The model is still given the name, and `attachFrom` tells it of a failure.
    const content = await contentAt(urlOf(part), download).catch(() => undefined);
    const picture = content && (await fitted({ mimeType: part.mediaType, data: content }, scale));
    if (!picture || picture.data.length > room) continue;
    shown.set(part, picture);
    room -= picture.data.length;
  }

  function replace(part: FilePart): (TextPart | FilePart)[] {
    const filename = quoted(part.filename || "attachment");
    const name: TextPart = { type: "text", text: fill(wording.sdkAttachmentPart, { filename }) };
    const picture = shown.get(part);
    return picture ? [name, { ...part, mediaType: picture.mimeType, data: picture.data }] : [name];
  }
  return messages.map((message) => {
    if (message.role !== "user" || typeof message.content === "string") return message;
    return {
      ...message,
      content: message.content.flatMap<UserPart>((part) => (part.type === "file" ? replace(part) : part)),
    };
  });
}

/** Returns the picture, or its copy, or undefined if a model cannot be given either. */
async function fitted(picture: Picture, scale: Scaler): Promise<Picture | undefined> {
  const size = pictureSize(picture);
  if (!size) return undefined;
  const isSmallFile = picture.data.length <= pictureBytes;
  if (isSmallFile && anyModelTakes(picture.mimeType, size)) return picture;
  return (await scale(picture.data)) ?? (isSmallFile && fitsAmongFew(size) ? picture : undefined);
}

type UserPart = Exclude<UserModelMessage["content"], string>[number];

function userParts({ role, content }: ModelMessage): UserPart[] {
  return role === "user" && typeof content !== "string" ? content : [];
}

/** Version 6 of the AI SDK gives a chat's file as its URL, and version 7 as an object that has one. */
function urlOf({ data }: FilePart): string {
  const url: unknown = typeof data === "object" && "url" in data ? data.url : data;
  return typeof url === "string" || url instanceof URL ? String(url) : "";
}
