import type { Language } from "../types.js";
import type { ExecuteCodeInput } from "./input.js";

export const shellNames = ["shell", "bash", "sh"];

const tags = new Map<string, Language>([
  ["js", "javascript"],
  ["javascript", "javascript"],
  ["py", "python"],
  ["python", "python"],
  ["python3", "python"],
  ["ts", "typescript"],
  ["typescript", "typescript"],
]);

/**
 * Removes every Markdown fence that surrounds the whole source, so that a second pass changes nothing. If the model
 * gave no language, a fence's tag gives it.
 */
export function withoutFence({ code, language, shell }: ExecuteCodeInput): ExecuteCodeInput {
  for (let fenced = cutFence(code); fenced; fenced = cutFence(code)) {
    code = fenced.inner;
    if (language || shell) continue;
    const tag = fenced.tag.trim().toLowerCase();
    language = tags.get(tag);
    shell = shellNames.includes(tag);
  }
  return { code, ...(language && { language }), ...(shell && { shell }) };
}

/**
 * Removes one fence, if the first and last lines are one. A fence further in is part of the source, as in a string of
 * Markdown, because models seldom make the outer fence longer.
 */
function cutFence(code: string): { inner: string; tag: string } | undefined {
  const text = code.trim();
  const [opening, fence = "", tag = ""] = /^(`{3,}|~{3,})(?![`~])([^`\n]*)\n/.exec(text) ?? [];
  if (!opening) return undefined;
  const lastBreak = text.lastIndexOf("\n");
  const closing = text.slice(lastBreak).trim();
  const closes = closing.startsWith(fence) && closing.replaceAll(fence.charAt(0), "") === "";
  return closes ? { inner: text.slice(opening.length, lastBreak), tag } : undefined;
}
