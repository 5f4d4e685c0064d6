import type { RunResult } from "../src/index.js";
import { element } from "./dom.js";
import { size } from "./format.js";
import { saveButton } from "./save.js";

type Display = RunResult["displays"][number];

const pictures = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];
const maxTextBytes = 64 * 1024;

/** Draws a picture, and shows HTML and other text as its source. */
export function displayView({ mimeType, data }: Display): HTMLElement {
  const type = mimeType.replace(/;.*/s, "").trim().toLowerCase();
  const caption = element("figcaption", "", `${mimeType}, ${size(data.length)}`, saveButton("display", data));
  if (pictures.includes(type)) return element("figure", "", picture(type, data), caption);
  const isText = /^text\/|[/+](json|xml)$/.test(type);
  if (!isText) return element("figure", "", caption);
  const text = new TextDecoder().decode(data.subarray(0, maxTextBytes));
  const source = element("pre", "", text, data.length > maxTextBytes && "\n[... save it to see the rest ...]");
  return element("figure", "", source, caption);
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
