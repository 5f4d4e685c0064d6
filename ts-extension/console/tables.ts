// Draws the tables in a guest's HTML, such as a data frame's.
//
// The browser parses the HTML into an inert document, in which no script runs and nothing loads. No node of that ever
// enters the page. New elements are made instead, from its text and from the numbers of rows and columns that cells span.

import { element } from "./dom.js";

/** Larger HTML is shown as source. */
const maxBytes = 1 << 20;
/** A cell counts once for each column that it spans, since those are what take time to lay out. */
const maxCells = 20_000;

interface HtmlPolicy {
  createHTML(html: string): string;
}

// The page's Content-Security-Policy allows this one Trusted Types policy, so nothing else in it can parse markup.
const { trustedTypes } = window as { trustedTypes?: { createPolicy(name: string, rules: HtmlPolicy): HtmlPolicy } };
const unchanged: HtmlPolicy = { createHTML: (html) => html };
const policy = trustedTypes?.createPolicy("inert-html", unchanged) ?? unchanged;

/** Gives the tables and the text around them, or undefined if there is no table or the HTML is too large. */
export function tablesView(html: Uint8Array): HTMLElement | undefined {
  if (html.length > maxBytes) return undefined;
  const source = new TextDecoder().decode(html);
  if (!/<table\b/i.test(source)) return undefined;
  const inert = new DOMParser().parseFromString(policy.createHTML(source), "text/html");
  // A guest's element with a name such as "body" hides the document's own property, so these come from the prototype.
  const body = Document.prototype.querySelector.call(inert, "body");
  if (!body) return undefined;
  for (const unseen of body.querySelectorAll("script, style")) unseen.remove();
  for (const lineBreak of body.querySelectorAll("br")) lineBreak.replaceWith(" ");

  const copier = new TableCopier();
  const view = element("div", "tables", ...copier.blocks(body));
  if (!view.querySelector("table")) return undefined;
  if (copier.isFull) view.append(element("p", "hint", "Save it to see the rest."));
  return view;
}

class TableCopier {
  #cellsLeft = maxCells;

  get isFull(): boolean {
    return this.#cellsLeft < 0;
  }

  /** Gives each table under a node, and the text between them as paragraphs. */
  *blocks(parent: Node): Generator<HTMLElement> {
    let text = "";
    for (const node of parent.childNodes) {
      // A form is taken as text, because its fields can hide its methods as they can a document's.
      const isContainer = node instanceof Element && !(node instanceof HTMLFormElement);
      const isTable = node instanceof HTMLTableElement;
      if (!isTable && !(isContainer && node.querySelector("table"))) {
        text += textOf(node);
        continue;
      }
      if (text.trim()) yield element("p", "", text);
      text = "";
      if (!this.#take(1)) return;
      if (isTable) yield this.#table(node);
      else yield* this.blocks(node);
    }
    if (text.trim()) yield element("p", "", text);
  }

  #table(source: HTMLTableElement): HTMLElement {
    const table = element("table", "", source.caption !== null && element("caption", "", textOf(source.caption)));
    for (const section of source.children) {
      if (!(section instanceof HTMLTableSectionElement) || !this.#take(1)) continue;
      const copy = element(section === source.tHead ? "thead" : section === source.tFoot ? "tfoot" : "tbody");
      for (const row of section.rows) {
        const cells = [...row.cells];
        if (!this.#take(cells.reduce((columns, cell) => columns + cell.colSpan, 1))) break;
        copy.append(element("tr", "", ...cells.map(copyCell)));
      }
      table.append(copy);
    }
    return table;
  }

  #take(cells: number): boolean {
    this.#cellsLeft -= cells;
    return !this.isFull;
  }
}

function copyCell(source: HTMLTableCellElement): HTMLElement {
  const cell = element(source.localName === "th" ? "th" : "td", "", textOf(source));
  if (source.colSpan !== 1) cell.colSpan = source.colSpan;
  if (source.rowSpan !== 1) cell.rowSpan = source.rowSpan;
  return cell;
}

/** Always a string, and so never a node of the guest's, even if a field of a form has taken the property's name. */
function textOf(node: Node): string {
  const text: unknown = node instanceof Comment ? "" : node.textContent;
  return typeof text === "string" ? text : "";
}
