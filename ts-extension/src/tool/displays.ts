import { base64Decode, base64Encode } from "@bufbuild/protobuf/wire";
import { fill } from "../fill.js";
import type { Scaler } from "../pictures/scaler.js";
import { anyModelTakes, fitsAmongMany, pictureSize } from "../pictures/size.js";
import { newDecoder } from "../text.js";
import type { RunResult } from "../types.js";
import * as wording from "../wording.gen.js";
import { clip } from "./clip.js";

/** Something that the code displayed. The code chooses its type and content, so show it only in a way that is inert. */
export interface DisplayOutput {
  mimeType: string;
  bytes: number;
  /** In base64. Absent if it did not fit: the stored call then has it, at the same index of its displays. */
  data?: string;
  /** Present on a PNG, JPEG or GIF picture. */
  image?: true;
  /** What the model gets in place of a picture that is too large for it. The data is in base64. */
  scaled?: { mimeType: string; data: string };
}

export const displaysListed = 20;
const mimeTypeChars = 100;

/**
 * Lists the first displays, and includes the data of each whose base64 still fits in `room` characters. A picture that
 * does not fit, or that a model's API could refuse, gets a smaller copy. Its own data then comes last.
 */
export async function toDisplays(displays: RunResult["displays"], room: number, scale: Scaler) {
  function ifItFits(data: Uint8Array): string | undefined {
    const chars = Math.ceil(data.length / 3) * 4;
    if (chars > room) return undefined;
    room -= chars;
    return base64Encode(data);
  }

  const outputs: DisplayOutput[] = [];
  const originals = new Map<DisplayOutput, Uint8Array>();
  for (const display of displays.slice(0, displaysListed)) {
    const size = pictureSize(display);
    const data = !size || anyModelTakes(display.mimeType, size) ? ifItFits(display.data) : undefined;
    const output: DisplayOutput = {
      mimeType: clip(display.mimeType, mimeTypeChars),
      bytes: display.data.length,
      ...(data !== undefined && { data }),
      ...(size && { image: true }),
    };
    outputs.push(output);
    if (!size || data !== undefined) continue;
    originals.set(output, display.data);
    const copy = await scale(display.data);
    const copyData = copy && ifItFits(copy.data);
    if (copy && copyData) output.scaled = { mimeType: copy.mimeType, data: copyData };
  }
  for (const [output, original] of originals) {
    const data = ifItFits(original);
    if (data) output.data = data;
  }
  return outputs;
}

/** The line that tells a model of a display, and the picture that goes with it. */
export function displayForModel({ mimeType, bytes, data, image, scaled }: DisplayOutput) {
  const line = (sentence: string) => fill(sentence, { mimeType, bytes });
  if (!image) return { line: line(wording.display) };
  if (scaled) return { line: line(wording.displayScaled), picture: scaled };
  // There is no copy if the daemon could not make one, or if an earlier release stored the output.
  const size = data && pictureSize({ mimeType, data: base64Decode(data) });
  if (!data || !size || !fitsAmongMany(size)) return { line: line(wording.displayTooLarge) };
  return { line: line(wording.displayAttached), picture: { mimeType, data } };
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
