// Draws the tables in a guest's HTML, such as a data frame's.
//
// The browser parses the HTML into an inert document, in which no script runs and nothing loads. No node of that ever
// enters the page. New elements are made instead, from its text and from the numbers of rows and columns that cells span.

import { element } from "./dom.js";

/** Larger HTML is shown as source. So is HTML with more tables, because parsing slows with each that is left open. */
const maxBytes = 1 << 20;
const maxTables = 200;
/** A cell counts once for each column that it spans, since those are what take time to lay out. */
const maxCells = 20_000;

/** The start of any tag but a table's, a line break, and those whose text is not for showing. */
const otherTag = /<\/?(?=[a-z])(?!(?:table|caption|thead|tbody|tfoot|tr|th|td|br|script|style|title)[\t\n\f\r />])/gi;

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
  const tableCount = source.match(/<table\b/gi)?.length ?? 0;
  if (tableCount === 0 || tableCount > maxTables) return undefined;
  const { body } = new DOMParser().parseFromString(policy.createHTML(withOnlyTables(source)), "text/html");
  for (const unseen of body.querySelectorAll("script, style, title")) unseen.remove();
  for (const lineBreak of body.querySelectorAll("br")) lineBreak.replaceWith(" ");

  const copier = new TableCopier();
  const view = element("div", "tables", ...copier.blocks(body));
  if (!view.querySelector("table")) return undefined;
  if (copier.isFull) view.append(element("p", "hint", "Save it to see the rest."));
  return view;
}

/**
 * Turns every other tag into a `wbr`, which has no content and no meaning. The parser copies each unclosed tag such as
 * `b` into every later paragraph, so a few kilobytes could otherwise make millions of elements and freeze the tab. It
 * also leaves no form or image, whose name could hide a property of the document.
 */
function withOnlyTables(html: string): string {
  return html.replace(otherTag, "<wbr ");
}

class TableCopier {
  #cellsLeft = maxCells;

  get isFull(): boolean {
    return this.#cellsLeft < 0;
  }

  /** Gives each table in the body, and the text between them as paragraphs. */
  *blocks(body: HTMLElement): Generator<HTMLElement> {
    let text = "";
    for (const node of body.childNodes) {
      if (!(node instanceof HTMLTableElement)) {
        text += textOf(node);
        continue;
      }
      if (text.trim()) yield element("p", "", text);
      text = "";
      if (!this.#take(1)) return;
      yield this.#table(node);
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

function textOf(node: Node): string {
  return node instanceof Comment ? "" : (node.textContent ?? "");
}
