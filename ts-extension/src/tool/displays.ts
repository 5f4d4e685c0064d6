import { base64Encode } from "@bufbuild/protobuf/wire";
import { newDecoder } from "../text.js";
import type { RunResult } from "../types.js";
import { clip } from "./clip.js";

/** Something that the code displayed. The code chooses its type and content, so show it only in a way that is inert. */
export interface DisplayOutput {
  mimeType: string;
  bytes: number;
  /** In base64. Absent if it did not fit, and then the stored call has it at the same index. */
  data?: string;
  /** Present on a picture that a model can be given. */
  image?: true;
}

export const displaysListed = 20;
/** Models' APIs refuse a larger one, and then every later turn of its conversation. */
const maxSide = 8000;

/** Puts in the data of as many as fit in `room` characters, in order. */
export function toDisplays(displays: RunResult["displays"], room: number): DisplayOutput[] {
  return displays.slice(0, displaysListed).map(({ mimeType, data }) => {
    const chars = Math.ceil(data.length / 3) * 4;
    const fits = chars <= room;
    if (fits) room -= chars;
    return {
      mimeType: clip(mimeType, 100),
      bytes: data.length,
      ...(fits && { data: base64Encode(data) }),
      ...(isImage(mimeType, data) && { image: true }),
    };
  });
}

/** The displays that a model can read. */
export function displayText(displays: RunResult["displays"]): string {
  return displays
    .filter(({ mimeType }) => /^(text\/(plain|markdown|csv|html)|application\/json)\b/.test(mimeType))
    .map(({ data }) => newDecoder().decode(data))
    .join("\n");
}

/** Looks at both ends, so that a wrong type or a cut file does not reach a model's API. */
function isImage(mimeType: string, data: Uint8Array): boolean {
  if (data.length < 26) return false;
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  const at = (offset: number, text: string) => [...text].every((char, i) => data.at(offset + i) === char.charCodeAt(0));
  const fits = (...sides: number[]) => sides.every((side) => side > 0 && side <= maxSide);
  switch (mimeType) {
    case "image/png":
      return at(0, "\x89PNG\r\n\x1a\n") && at(-8, "IEND") && fits(view.getUint32(16), view.getUint32(20));
    case "image/gif":
      return at(0, "GIF8") && at(-1, ";") && fits(view.getUint16(6, true), view.getUint16(8, true));
    case "image/jpeg":
      return at(0, "\xff\xd8") && at(-2, "\xff\xd9") && fits(...jpegSides(view));
    default:
      return false;
  }
}

/** Walks the segments to the frame's header. Zero if there is none. */
function jpegSides(view: DataView): number[] {
  for (let at = 2; at + 9 <= view.byteLength && view.getUint8(at) === 0xff; at += 2 + view.getUint16(at + 2)) {
    if ([0xc0, 0xc1, 0xc2].includes(view.getUint8(at + 1))) return [view.getUint16(at + 5), view.getUint16(at + 7)];
  }
  return [0];
}
