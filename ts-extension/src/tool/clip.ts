/** Keeps the start of a text, and splits no character. */
export function clip(text: string, chars: number, mark = "..."): string {
  return text.length <= chars ? text : `${text.slice(0, chars).replace(/[\ud800-\udbff]$/, "")}${mark}`;
}
