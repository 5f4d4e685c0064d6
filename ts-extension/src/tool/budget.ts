import { isCut, outputText } from "../text.js";
import type { RawOutput } from "../types.js";

/**
 * Fits several texts into one budget of bytes. Short ones stay whole, and long ones share the rest equally, each as
 * its head and its tail.
 */
export function shareBudget<Name extends string>(parts: Record<Name, string | RawOutput>, budget: number) {
  const shortestFirst = (Object.keys(parts) as Name[])
    .map((name) => ({ name, output: asOutput(parts[name]) }))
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

function asOutput(part: string | RawOutput): RawOutput {
  if (typeof part !== "string") return part;
  const head = new TextEncoder().encode(part);
  return { head, tail: new Uint8Array(), totalBytes: head.length };
}

/** Works on the bytes, so that a stream that the daemon has already cut gets one marker with the true count. */
function shorten(output: RawOutput, size: number): RawOutput {
  if (output.head.length + output.tail.length <= size) return output;
  const end = isCut(output) ? output.tail : output.head;
  const tail = end.subarray(Math.max(0, end.length - Math.floor(size / 2)));
  return { head: output.head.subarray(0, size - tail.length), tail, totalBytes: output.totalBytes };
}
