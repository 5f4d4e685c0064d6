/** Keeps the first `chars` UTF-16 units of a text, and adds `mark` if there were more. It splits no surrogate pair. */
export function clip(text: string, chars: number, mark = "..."): string {
  if (text.length <= chars) return text;
  return text.slice(0, chars).replace(/[\ud800-\udbff]$/, "") + mark;
}
