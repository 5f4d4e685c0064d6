import { isCut, outputText } from "../text.js";
import type { RawOutput } from "../types.js";

/**
 * Fits several texts into one budget of bytes. Short ones stay whole. Long ones divide what is left equally, and each
 * keeps its head and its tail.
 */
export function shareBudget<Name extends string>(inputs: Record<Name, string | RawOutput>, budget: number) {
  // The shortest go first, so that what they do not use is left for the longer ones.
  const shortestFirst = (Object.keys(inputs) as Name[])
    .map((name) => ({ name, output: asOutput(inputs[name]) }))
    .sort((a, b) => a.output.totalBytes - b.output.totalBytes);

  const texts = {} as Record<Name, string>;
  let truncated = false;
  for (const [index, { name, output }] of shortestFirst.entries()) {
    const kept = shorten(output, Math.floor(budget / (shortestFirst.length - index)));
    budget -= kept.head.length + kept.tail.length;
    truncated ||= isCut(kept);
    texts[name] = outputText(kept);
  }
  return { texts, truncated };
}

function asOutput(input: string | RawOutput): RawOutput {
  if (typeof input !== "string") return input;
  const head = new TextEncoder().encode(input);
  return { head, tail: new Uint8Array(), totalBytes: head.length };
}

/**
 * Cuts the middle out of a stream, to leave at most `size` bytes. It works on bytes and not on marked text, so that a
 * stream which the daemon has already cut gets one marker, with the true count.
 */
function shorten(output: RawOutput, size: number): RawOutput {
  if (output.head.length + output.tail.length <= size) return output;
  const end = isCut(output) ? output.tail : output.head;
  const tail = end.subarray(Math.max(0, end.length - Math.floor(size / 2)));
  return { head: output.head.subarray(0, size - tail.length), tail, totalBytes: output.totalBytes };
}
