import type { Language } from "../types.js";
import type { ExecuteCodeInput } from "./input.js";

const tags = new Map<string, Language>([
  ["py", "python"],
  ["python", "python"],
  ["python3", "python"],
  ["ts", "typescript"],
  ["typescript", "typescript"],
]);

/**
 * Removes the Markdown fences that are around the whole source, all of them, so that doing it again changes nothing.
 * A tag gives the language, if the model gave none.
 */
export function withoutFence({ code, language }: ExecuteCodeInput): ExecuteCodeInput {
  for (;;) {
    const text = code.trim();
    const [opening, fence = "", tag = ""] = /^(`{3,}|~{3,})(?![`~])([^`\n]*)\n/.exec(text) ?? [];
    const end = text.lastIndexOf("\n");
    const closing = opening ? text.slice(end).trim() : "";
    if (!opening || !closing.startsWith(fence) || closing.replaceAll(fence.charAt(0), "") !== "") {
      return { code, ...(language && { language }) };
    }
    // A fence further in belongs to the source, as in a string of Markdown: models seldom lengthen the outer one.
    code = text.slice(opening.length, end);
    language ??= tags.get(tag.trim().toLowerCase());
  }
}
