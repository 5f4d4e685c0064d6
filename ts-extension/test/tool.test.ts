import { expect, test } from "vitest";
import { pictureSize } from "../src/pictures/size.js";
import { withoutFence } from "../src/tool/fence.js";
import { AttachedList } from "../src/trigger/attached-list.js";
import { contentAt } from "../src/trigger/content.js";
import { Deltas, type OutputDelta } from "../src/trigger/deltas.js";
import { freeName } from "../src/trigger/file-name.js";
import { texts } from "./support/texts.js";

test("fuzz: what is left of any source is a part of it", () => {
  for (const code of texts(["```", "~~~", "`", "\n", "\n```", "js", " ", "\r", "x"])) {
    const once = withoutFence({ code });
    expect(code).toContain(once.code);
    expect(withoutFence(once)).toEqual(once);
  }
});

test("fuzz: any attachment gets a plain name of its own, and its bytes or a refusal", async () => {
  const pieces = ["/", "\\", ".", " ", "\0", "\ud800", "😀".repeat(40), "__proto__", "%", "%ff", ",", ";base64"];
  for (const text of texts(pieces)) {
    await contentAt(`data:${text}`, undefined).catch((error) => expect(error.message).toContain("data: URL is broken"));
    const first = freeName(text, new Set());
    const second = freeName(text, new Set([first]));
    expect(second).not.toBe(first);
    for (const name of [first, second]) {
      expect(name).toMatch(/^(?!\.*$)[^/\\\p{Cc}\p{Cs}]+$/u);
      expect(Buffer.byteLength(name)).toBeLessThan(256);
    }
  }
});

test("fuzz: whatever the code does to the list of attachments, it gives only names that are text", () => {
  const entry = '{"messageId":"m","index":0,"urlSha256":"",';
  let names = 0;
  for (const text of texts([entry, '"name":"a"}', '"name":1}', '"problem":"p",', "\n", "null", '"m"', "["])) {
    for (const name of new AttachedList(Buffer.from(text)).names()) {
      expect(name).toBe("a");
      names++;
    }
  }
  expect(names).toBeGreaterThan(0);
});

test("an attachment's URL is fetched only by the application", async () => {
  const url = "https://files.invalid/a";
  await expect(contentAt(url, undefined)).rejects.toThrow("gave no function that downloads it");
  expect(await contentAt("data:,%ffa", undefined)).toEqual(Uint8Array.of(255, 97));
  expect(await contentAt(url, async () => Uint8Array.of(1))).toEqual(Uint8Array.of(1));
});

test("deltas join small chunks, and split no character", () => {
  const written: OutputDelta[] = [];
  const deltas = new Deltas("id", (delta) => written.push(delta));
  for (const text of ["a", ...Array(40_000).fill("😀")]) deltas.add({ stream: "stdout", text, bytes: Uint8Array.of() });
  deltas.flush();
  expect(written.map(({ text }) => text.length)).toEqual([65_535, 14_466]);
});

test("a JPEG is a picture only if its header gives a size", () => {
  const sizeOf = (hex: string) =>
    pictureSize({ mimeType: "image/jpeg", data: Buffer.from(`ffd8${hex}${"00".repeat(20)}ffd9`, "hex") });
  const header = (width: string) => `ffe000040000ffc00011080010${width}`;
  expect([header("1f40"), header("0000"), "ffe0ffff", ""].map(sizeOf)).toEqual([
    { width: 8000, height: 16 },
    undefined,
    undefined,
    undefined,
  ]);
  for (const hex of texts(["ff", "c0", "e0", "00", "0002", "ffff"])) sizeOf(hex);
});
