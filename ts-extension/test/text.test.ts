import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ChunkSchema, Stream } from "../src/gen/plimsoll/v1/run_pb.js";
import { encodeKey } from "../src/key.js";
import { LiveOutput } from "../src/live-output.js";
import { outputText } from "../src/text.js";
import { shareBudget } from "../src/tool/budget.js";

const text = "aé€😀z€é😀";
const bytes = new TextEncoder().encode(text);

test("a cut anywhere leaves whole characters, and counts every byte that is not shown", () => {
  for (let from = 0; from < bytes.length; from++) {
    for (let to = from + 1; to <= bytes.length; to++) {
      const shown = outputText({ head: bytes.subarray(0, from), tail: bytes.subarray(to), totalBytes: bytes.length });
      const [head = "", cut, tail = ""] = shown.split(/\n\[\.\.\. (\d+) bytes cut \.\.\.\]\n/);
      expect(text.startsWith(head) && text.endsWith(tail), shown).toBe(true);
      expect(Buffer.byteLength(head + tail) + Number(cut)).toBe(bytes.length);
      expect(Number(cut)).toBeLessThanOrEqual(to - from + 6);
    }
  }
});

test("a character that is split between chunks is delivered whole", () => {
  let delivered = "";
  const live = new LiveOutput((chunk) => {
    delivered += chunk.text;
  });
  for (const byte of bytes) live.add(create(ChunkSchema, { stream: Stream.STDOUT, data: Uint8Array.of(byte) }));
  expect(delivered).toBe(text);
});

test("short texts stay whole, and long ones share the rest of the budget", () => {
  expect(shareBudget({ a: "0123456789", b: "ok", c: "abcdefghijkl" }, 10)).toEqual({
    texts: { a: "01\n[... 6 bytes cut ...]\n89", b: "ok", c: "ab\n[... 8 bytes cut ...]\nkl" },
    truncated: true,
  });
  expect(shareBudget({ a: "01234567", b: "ok" }, 10)).toEqual({ texts: { a: "01234567", b: "ok" }, truncated: false });
});

test("different keys never encode alike", () => {
  const keys = [["a:b", "c"], ["a", "b:c"], "a:b:c", ["a", "b"], '["a","b"]', '["[\\"a\\",\\"b\\"]"]', ['a","b'], "a"];
  expect(new Set(keys.map(encodeKey)).size).toBe(keys.length);
  expect([encodeKey("a"), encodeKey(["a"])]).toEqual(["a", "a"]);
});
