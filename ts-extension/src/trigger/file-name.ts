import { clip } from "../tool/clip.js";

/**
 * The longest name kept. At three bytes to a character, and with a number and an extension, it fits in a file system's
 * 255 bytes.
 */
const nameChars = 70;

/**
 * Makes an attachment's name safe, and the same as a model would type it. It has no folders or control characters.
 * macOS gives names in decomposed Unicode, and puts a narrow space in those of screenshots. If `rev.csv` is taken, it
 * returns `rev-2.csv`.
 */
export function freeName(wanted: string, taken: ReadonlySet<string>): string {
  const base = (wanted.split(/[/\\]/).at(-1) ?? "")
    .normalize("NFC")
    .replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, "_")
    .replace(/\s/g, " ")
    .trim();
  const name = /^\.*$/.test(base) ? "attachment" : base;
  const extension = /(?<=.)\.\w{1,10}$/.exec(name)?.[0] ?? "";
  const stem = clip(name.slice(0, name.length - extension.length), nameChars, "");
  for (let copy = 1; ; copy++) {
    const candidate = `${stem}${copy > 1 ? `-${copy}` : ""}${extension}`;
    if (!taken.has(candidate)) return candidate;
  }
}
