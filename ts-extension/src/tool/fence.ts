import type { Language } from "../types.js";
import type { ExecuteCodeInput } from "./input.js";

const tags = new Map<string, Language>([
  ["py", "python"],
  ["python", "python"],
  ["python3", "python"],
  ["ts", "typescript"],
  ["typescript", "typescript"],
]);

/** Removes a Markdown fence that is around the whole source. Its tag gives the language, if the model gave none. */
export function withoutFence({ code, language }: ExecuteCodeInput): ExecuteCodeInput {
  const text = code.trim();
  const [opening, fence = "", tag = ""] = /^(`{3,}|~{3,})(?![`~])([^`\n]*)\n/.exec(text) ?? [];
  if (!opening) return { code, language };
  const lines = text.slice(opening.length).split("\n");
  const closes = (line: string) => line.trim().startsWith(fence) && line.trim().replaceAll(fence.charAt(0), "") === "";
  if (!closes(lines.pop() ?? "")) return { code, language };
  // A fence further in belongs to the source, as in a string of Markdown: models seldom lengthen the outer one.
  return { code: lines.join("\n"), language: language ?? tags.get(tag.trim().toLowerCase()) };
}
