import type { RunResult } from "../src/index.js";
import { element } from "./dom.js";
import { size } from "./format.js";
import { saveButton } from "./save.js";
import { tablesView } from "./tables.js";
import { textView } from "./text.js";

type Display = RunResult["displays"][number];

const pictures = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];
const maxTextBytes = 64 * 1024;

/** The code chooses a display's type, so a saved file gets only an extension from here, and never a program's. */
const extensions = new Map([
  ["image/png", "png"],
  ["image/jpeg", "jpg"],
  ["image/gif", "gif"],
  ["image/webp", "webp"],
  ["image/svg+xml", "svg"],
  ["application/pdf", "pdf"],
  ["text/html", "html"],
  ["text/csv", "csv"],
  ["text/markdown", "md"],
  ["text/latex", "tex"],
]);

/** Draws a picture or the tables in HTML, and shows other text as its source. `name` is the file's, if it is saved. */
export function displayView({ mimeType, data }: Display, name: string): HTMLElement {
  const type = mimeType.replace(/;.*/s, "").trim().toLowerCase();
  const save = saveButton(`${name}.${extensionOf(type)}`, data);
  const caption = element("figcaption", "", `${mimeType}, ${size(data.length)}`, save);
  if (pictures.includes(type)) return element("figure", "", picture(type, data), caption);
  const tables = type === "text/html" && tablesView(data);
  if (tables) return element("figure", "", tables, caption);
  const isText = /^text\/|[/+](json|xml)$/.test(type);
  if (!isText) return element("figure", "", caption);
  const text = new TextDecoder().decode(data.subarray(0, maxTextBytes));
  const rest = data.length > maxTextBytes ? "\n[... save it to see the rest ...]" : "";
  return element("figure", "", textView("", text + rest), caption);
}

function extensionOf(type: string): string {
  if (/[/+]json$/.test(type)) return "json";
  return extensions.get(type) ?? (type.startsWith("text/") ? "txt" : "bin");
}

/**
 * In an img, an SVG runs no script and loads nothing. Its URL is data:, because a blob: URL opened in a tab of its own
 * would have the console's origin.
 */
function picture(type: string, data: Uint8Array): HTMLImageElement {
  const image = element("img");
  image.alt = "A figure from this cell";
  image.addEventListener("error", () => image.replaceWith(element("p", "hint", "This figure cannot be drawn.")));
  const reader = new FileReader();
  reader.addEventListener("load", () => {
    image.src = String(reader.result);
  });
  reader.readAsDataURL(new Blob([data.slice()], { type }));
  return image;
}
