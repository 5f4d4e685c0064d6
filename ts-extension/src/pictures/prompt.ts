// Finds, drops and moves the pictures in a prompt, as versions 6 and 7 of the AI SDK give it to a provider.

import { base64Decode } from "@bufbuild/protobuf/wire";
import { fill } from "../fill.js";
import * as wording from "../wording.gen.js";
import { fewPictures, fitsAmongMany, pictureSize } from "./size.js";

/** What this file reads of a message's part, or of a part of a tool's result. */
interface Part {
  type: string;
  text?: string;
  mediaType?: string;
  data?: unknown;
  toolCallId?: string;
  output?: { type: string; value?: unknown };
}

export type Prompt = { role: string; content: string | Part[] }[];

/** Google's API takes 20 MB in a request, which is the least. The rest is for the text. */
const maxBase64Chars = 16_000_000;

const textPart = (text: string): Part => ({ type: "text", text });

function isPicture({ type, mediaType = "" }: Part): boolean {
  return ["file", "image-data", "file-data"].includes(type) && /^image(\/|$)/.test(mediaType);
}

/** Returns a picture's bytes or base64, or undefined if it is given by a URL. Version 7 wraps them in an object. */
function contentOf({ data }: Part): Uint8Array | string | undefined {
  const content: unknown = Object(data).type === "data" ? Object(data).data : data;
  return typeof content === "string" || content instanceof Uint8Array ? content : undefined;
}

function resultParts({ output }: Part): Part[] {
  return output?.type === "content" ? (output.value as Part[]) : [];
}

function isTooWideForMany(part: Part): boolean {
  const content = contentOf(part);
  const data = typeof content === "string" ? base64Decode(content) : content;
  const size = data && pictureSize({ mimeType: part.mediaType ?? "", data });
  return size !== undefined && !fitsAmongMany(size);
}

/** Keeps the newest pictures that one request can have, and puts a note in place of each of the others. */
export function withinLimits(prompt: Prompt, maxPictures: number): Prompt {
  const pictures = prompt
    .flatMap(({ role, content }) => (role === "assistant" || typeof content === "string" ? [] : content))
    .flatMap((part) => [part, ...resultParts(part)])
    .filter(isPicture);
  const areMany = Math.min(pictures.length, maxPictures) > fewPictures;
  const dropped = new Set<Part>();
  let chars = 0;
  let kept = 0;
  for (const part of pictures.reverse()) {
    const content = contentOf(part) ?? "";
    const ownChars = typeof content === "string" ? content.length : (content.length * 4) / 3;
    if (kept === maxPictures || chars + ownChars > maxBase64Chars || (areMany && isTooWideForMany(part))) {
      dropped.add(part);
    } else {
      chars += ownChars;
      kept++;
    }
  }
  if (dropped.size === 0) return prompt;

  function replace(part: Part): Part {
    if (dropped.has(part)) return textPart(wording.sdkPictureLeftOut);
    if (part.output?.type !== "content") return part;
    return { ...part, output: { ...part.output, value: resultParts(part).map(replace) } };
  }
  return prompt.map((message) =>
    typeof message.content === "string" ? message : { ...message, content: message.content.map(replace) },
  );
}

/**
 * Moves the pictures of tools' results to a user's message, where every API that has pictures takes them. That message
 * follows all the results of a step, since nothing may come between those.
 */
export function withPicturesAfterResults(prompt: Prompt): Prompt {
  const moved: Part[] = [];

  function withoutPictures(result: Part): Part {
    if (result.output?.type !== "content") return result;
    const pictures = resultParts(result).filter(isPicture);
    const rest = resultParts(result).filter((part) => !isPicture(part));
    if (pictures.length > 0) {
      rest.push(textPart(wording.sdkPicturesFollow));
      moved.push(textPart(fill(wording.sdkPicturesOfCall, { id: result.toolCallId ?? "" })));
      moved.push(...pictures.map((picture) => ({ ...picture, type: "file" })));
    }
    // Such a provider would send even a list of texts as JSON.
    const isAllText = rest.every(({ type }) => type === "text");
    const output = isAllText ? { type: "text", value: rest.map(({ text }) => text).join("\n") } : { value: rest };
    return { ...result, output: { ...result.output, ...output } };
  }

  return prompt.flatMap((message, index) => {
    if (message.role !== "tool" || typeof message.content === "string") return [message];
    const results = { ...message, content: message.content.map(withoutPictures) };
    const endsStep = prompt[index + 1]?.role !== "tool";
    return endsStep && moved.length > 0 ? [results, { role: "user", content: moved.splice(0) }] : [results];
  });
}
