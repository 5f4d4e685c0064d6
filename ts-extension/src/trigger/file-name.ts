import { clip } from "../tool/clip.js";

/**
 * The longest name kept. At three bytes to a character, and with a number and an extension, it fits in a file system's
 * 255 bytes.
 */
const nameChars = 70;

/** Returns the first name for an attachment that is not taken: `rev.csv`, then `rev-2.csv`, and so on. */
export function freeName(wanted: string, taken: ReadonlySet<string>): string {
  for (let copy = 1; ; copy++) {
    const candidate = safeName(wanted, copy);
    if (!taken.has(candidate)) return candidate;
  }
}

/** Whether `freeName` could have given this name. */
export function isNameFor(wanted: string, name: string): boolean {
  const copy = Number(/-(\d+)(\.\w+)?$/.exec(name)?.[1] ?? 1);
  return name === safeName(wanted, 1) || name === safeName(wanted, copy);
}

/**
 * Makes an attachment's name safe, and the same as a model would type it. It has no folders or control characters.
 * macOS gives names in decomposed Unicode, and puts a narrow space in those of screenshots.
 */
function safeName(wanted: string, copy: number): string {
  const base = (wanted.split(/[/\\]/).at(-1) ?? "")
    .normalize("NFC")
    .replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, "_")
    .replace(/\s/g, " ")
    .trim();
  const name = /^\.*$/.test(base) ? "attachment" : base;
  const extension = /(?<=.)\.\w{1,10}$/.exec(name)?.[0] ?? "";
  const stem = clip(name.slice(0, name.length - extension.length), nameChars, "");
  return `${stem}${copy > 1 ? `-${copy}` : ""}${extension}`;
}
