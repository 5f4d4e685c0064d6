import { base64Encode } from "@bufbuild/protobuf/wire";
import { newDecoder } from "../text.js";
import type { RunResult } from "../types.js";
import { clip } from "./clip.js";
import { isImage } from "./image.js";

/** Something that the code displayed. The code chooses its type and content, so show it only in a way that is inert. */
export interface DisplayOutput {
  mimeType: string;
  bytes: number;
  /** In base64. Absent if it did not fit: the stored call then has it, at the same index of its displays. */
  data?: string;
  /** Present on a picture that a model can be given. */
  image?: true;
}

export const displaysListed = 20;
const mimeTypeChars = 100;

/** Lists the first displays, and includes the data of each whose base64 still fits in `room` characters. */
export function toDisplays(displays: RunResult["displays"], room: number): DisplayOutput[] {
  return displays.slice(0, displaysListed).map(({ mimeType, data }) => {
    const chars = Math.ceil(data.length / 3) * 4;
    const fits = chars <= room;
    if (fits) room -= chars;
    return {
      mimeType: clip(mimeType, mimeTypeChars),
      bytes: data.length,
      ...(fits && { data: base64Encode(data) }),
      ...(isImage(mimeType, data) && { image: true }),
    };
  });
}

const readable = /^(text\/(plain|markdown|csv|html)|application\/json)\b/;

/** Joins what a model can read of the displays: the plain text of each that has it, or else its content if that is text. */
export function displayText({ displays, displayTexts }: RunResult): string {
  return displays
    .flatMap(
      ({ mimeType, data }, index) =>
        displayTexts?.[index] || (readable.test(mimeType) ? newDecoder().decode(data) : []),
    )
    .join("\n");
}
