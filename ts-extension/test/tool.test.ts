import { expect, test } from "vitest";
import { toDisplays } from "../src/tool/displays.js";
import { withoutFence } from "../src/tool/fence.js";
import { attachmentsOf } from "../src/trigger/attachments.js";
import { Deltas, type OutputDelta } from "../src/trigger/deltas.js";

/** Yields the same 3,000 random joinings of these pieces on every run. */
function* texts(pieces: string[]) {
  let seed = 7;
  const next = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let i = 0; i < 3000; i++) yield Array.from({ length: next(9) }, () => pieces[next(pieces.length)]).join("");
}

test("fuzz: what is left of any source is a part of it", () => {
  for (const code of texts(["```", "~~~", "`", "\n", "\n```", "js", " ", "\r", "x"])) {
    const once = withoutFence({ code });
    expect(code).toContain(once.code);
    expect(withoutFence(once)).toEqual(once);
  }
});

const message = (...files: [string, string][]) => ({
  id: "m",
  role: "user" as const,
  parts: files.map(([filename, url]) => ({ type: "file" as const, mediaType: "a/b", filename, url })),
});

test("fuzz: any attachment gets a plain name of its own, and its bytes or a refusal", async () => {
  for (const text of texts([
    "/",
    "\\",
    ".",
    "\0",
    "\ud800",
    "😀".repeat(40),
    "__proto__",
    "%",
    "%ff",
    ",",
    ";base64",
  ])) {
    const url = `data:${text}`;
    const files = await attachmentsOf(message([text, url], [text, url]), new Set()).catch((error) => {
      expect(error.message).toContain("broken data: URL");
    });
    const names = files ? Object.keys(files) : ["a", "b"];
    expect(names).toHaveLength(2);
    for (const name of names) {
      expect(name).toMatch(/^(?!\.*$)[^/\\\p{Cc}\p{Cs}]+$/u);
      expect(Buffer.byteLength(name)).toBeLessThan(256);
    }
  }
});

test("an attachment's URL is fetched only by the application", async () => {
  const linked = message(["a", "https://files.invalid/a"]);
  await expect(attachmentsOf(linked, new Set())).rejects.toThrow("pass a function that downloads it");
  expect(await attachmentsOf(message(["a", "data:,%ffa"]), new Set())).toEqual({ a: Uint8Array.of(255, 97) });
  expect(await attachmentsOf(linked, new Set(), async () => Uint8Array.of(1))).toEqual({ a: Uint8Array.of(1) });
});

test("deltas join small chunks, and split no character", () => {
  const written: OutputDelta[] = [];
  const deltas = new Deltas("id", (delta) => written.push(delta));
  for (const text of ["a", ...Array(40_000).fill("😀")]) deltas.add({ stream: "stdout", text, bytes: Uint8Array.of() });
  deltas.flush();
  expect(written.map(({ text }) => text.length)).toEqual([65_535, 14_466]);
});

test("a JPEG is an image only if its header gives a size that models take", () => {
  const isImage = (hex: string) =>
    toDisplays([{ mimeType: "image/jpeg", data: Buffer.from(`ffd8${hex}${"00".repeat(20)}ffd9`, "hex") }], 0)[0]?.image;
  const header = (width: string) => `ffe000040000ffc00011080010${width}`;
  expect([header("1f40"), header("1f41"), "ffe0ffff", ""].map(isImage)).toEqual([
    true,
    undefined,
    undefined,
    undefined,
  ]);
  for (const hex of texts(["ff", "c0", "e0", "00", "0002", "ffff"])) isImage(hex);
});
