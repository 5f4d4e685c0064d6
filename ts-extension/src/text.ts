import { configureTextEncoding, getTextEncoding } from "@bufbuild/protobuf/wire";
import type { RawOutput } from "./types.js";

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
  const cut = output.totalBytes - head.length - tail.length;
  return `${lenient.decode(head)}\n[... ${cut} bytes cut ...]\n${lenient.decode(tail)}`;
}

function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

function withoutSplitEnd(bytes: Uint8Array): Uint8Array {
  let start = bytes.length - 1;
  while (bytes.length - start < 4 && isContinuation(bytes[start])) start--;
  const lead = bytes[start] ?? 0;
  const width = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;
  return start + width > bytes.length ? bytes.subarray(0, start) : bytes;
}

function withoutSplitStart(bytes: Uint8Array): Uint8Array {
  let start = 0;
  while (start < 3 && isContinuation(bytes[start])) start++;
  return bytes.subarray(start);
}
