// Shows what the code printed.

import { parseAnsi } from "./ansi.js";
import { element } from "./dom.js";

/** Beyond this many, the rest of a text is shown plain, so that it cannot fill the page with elements. */
const maxSpans = 5000;

/** Text of several lines may be a table, so it scrolls sideways. A single line wraps. */
export function textView(className: string, text: string): HTMLElement {
  const view = element("pre", className, styledText(text));
  view.classList.toggle("rows", text.trim().includes("\n"));
  return view;
}

/** Gives a terminal's text in its colours. */
export function styledText(text: string): DocumentFragment {
  const spans = parseAnsi(text);
  const fragment = document.createDocumentFragment();
  for (const span of spans.slice(0, maxSpans)) {
    fragment.append(span.classes ? element("span", span.classes, span.text) : span.text);
  }
  const rest = spans.slice(maxSpans).map((span) => span.text);
  fragment.append(rest.join(""));
  return fragment;
}
