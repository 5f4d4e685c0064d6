// Decoding UTF-8 exactly as it was sent, and showing a stream that was cut.

import { configureTextEncoding, getTextEncoding } from "@bufbuild/protobuf/wire";
import { fill } from "./fill.js";
import type { RawOutput } from "./types.js";
import * as wording from "./wording.gen.js";

/** The size of a text in UTF-8. */
export function utf8Length(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** Despite its name, `ignoreBOM` is what keeps a leading U+FEFF in the text. */
export function newDecoder(fatal = false) {
  return new TextDecoder("utf-8", { ignoreBOM: true, fatal });
}

const lenient = newDecoder();
const strict = newDecoder(true);

/**
 * protobuf-es drops a leading U+FEFF from every string that it reads, so a guest could make an honest receipt fail.
 * Its only hook is global. Other users of the library see one change: their strings too arrive as they were sent.
 */
export function keepBomInProtobuf(): void {
  configureTextEncoding({
    ...getTextEncoding(),
    decodeUtf8: (bytes, fatal) => (fatal ? strict : lenient).decode(bytes),
  });
}

export function isCut({ head, tail, totalBytes }: RawOutput): boolean {
  return head.length + tail.length < totalBytes;
}

/** Decodes a stream, marking any cut. A character that the cut split counts as cut, and is not shown as U+FFFD. */
export function outputText(output: RawOutput): string {
  if (!isCut(output)) return lenient.decode(output.head);
  const head = withoutSplitEnd(output.head);
  const tail = withoutSplitStart(output.tail);
  const marker = fill(wording.outputCut, { count: output.totalBytes - head.length - tail.length });
  return `${lenient.decode(head)}\n${marker}\n${lenient.decode(tail)}`;
}

function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

/** Drops an incomplete character from the end. */
function withoutSplitEnd(bytes: Uint8Array): Uint8Array {
  let start = bytes.length - 1;
  while (bytes.length - start < 4 && isContinuation(bytes[start])) start--;
  const isSplit = start + characterBytes(bytes[start] ?? 0) > bytes.length;
  return isSplit ? bytes.subarray(0, start) : bytes;
}

/** How many bytes a character has, going by its first. */
function characterBytes(first: number): number {
  if (first >= 0xf0) return 4;
  if (first >= 0xe0) return 3;
  return first >= 0xc0 ? 2 : 1;
}

/** Drops the last bytes of a character from the start. */
function withoutSplitStart(bytes: Uint8Array): Uint8Array {
  let start = 0;
  while (start < 3 && isContinuation(bytes[start])) start++;
  return bytes.subarray(start);
}
