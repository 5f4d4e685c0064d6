import type { OutputChunk } from "../src/index.js";
import { element } from "./dom.js";
import { styledText } from "./text.js";

// A loop can print without end, so only the newest output stays in the page.
const maxStretches = 500;
const maxCharacters = 30_000;
const redrawMs = 100;

/** A cell's output while it runs. It is redrawn whole, because an escape sequence can be split between chunks. */
export class LiveView {
  readonly #text = element("pre", "rows");
  readonly view = element("div", "live", this.#text);
  /** The output, oldest first, with the neighbouring chunks of one stream joined. */
  readonly #stretches: Pick<OutputChunk, "stream" | "text">[] = [];
  #characters = 0;
  #isRedrawDue = false;

  add({ stream, text }: OutputChunk): void {
    const last = this.#stretches.at(-1);
    if (last?.stream === stream) last.text += text;
    else this.#stretches.push({ stream, text });
    this.#characters += text.length;
    this.#dropOldest();
    if (this.#isRedrawDue) return;
    this.#isRedrawDue = true;
    setTimeout(() => this.#redraw(), redrawMs);
  }

  #dropOldest(): void {
    for (;;) {
      const oldest = this.#stretches[0];
      const excess = this.#stretches.length > maxStretches ? Infinity : this.#characters - maxCharacters;
      if (!oldest || excess <= 0) return;
      this.#characters -= Math.min(excess, oldest.text.length);
      oldest.text = oldest.text.slice(excess);
      if (oldest.text === "") this.#stretches.shift();
    }
  }

  #redraw(): void {
    this.#isRedrawDue = false;
    this.#text.replaceChildren(...this.#stretches.map(({ stream, text }) => element("span", stream, styledText(text))));
  }
}
