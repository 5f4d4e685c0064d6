import type { Language } from "../src/index.js";
import type { Source } from "./cell.js";
import { part } from "./dom.js";
import { languageNames } from "./format.js";

/** Resolves with false if nothing ran, so that the code can be given back. */
type Run = (cell: { code: string; language: Language }, signal: AbortSignal) => Promise<boolean>;

/** Where the next cell is written. It runs one at a time. */
export class Editor {
  readonly #form = part("editor", HTMLFormElement);
  readonly #code = part("code", HTMLTextAreaElement);
  readonly #language = part("language", HTMLSelectElement);
  readonly #runButton = part("run", HTMLButtonElement);
  readonly #stopButton = part("stop", HTMLButtonElement);
  #running: AbortController | undefined;

  constructor(languages: Language[], run: Run) {
    this.#language.append(...languages.map((language) => new Option(languageNames[language], language)));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      const language = languages[this.#language.selectedIndex];
      if (language) void this.#submit(language, run);
    });
    this.#code.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    this.#stopButton.addEventListener("click", () => this.#running?.abort());
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.isComposing) this.#running?.abort();
    });
  }

  load({ code = "", language }: Source): void {
    this.#code.value = code;
    if ([...this.#language.options].some(({ value }) => value === language)) this.#language.value = language ?? "";
    this.focus();
  }

  focus(): void {
    this.#code.focus();
  }

  reveal(): void {
    this.#form.scrollIntoView({ block: "nearest" });
  }

  /** Stays in view as the cells above grow, unless the user has scrolled away. */
  follow(cells: HTMLElement): void {
    let height = 0;
    new ResizeObserver(() => {
      const growth = cells.offsetHeight - height;
      height += growth;
      const formerTop = this.#form.getBoundingClientRect().top - growth;
      if (growth > 0 && formerTop >= 0 && formerTop < innerHeight) this.reveal();
    }).observe(cells);
  }

  async #submit(language: Language, run: Run): Promise<void> {
    const code = this.#code.value;
    if (this.#running || !code.trim()) return;
    this.#code.value = "";
    const running = new AbortController();
    this.#setRunning(running);
    try {
      if (!(await run({ code, language }, running.signal))) this.#code.value ||= code;
    } finally {
      this.#setRunning(undefined);
    }
  }

  #setRunning(running: AbortController | undefined): void {
    this.#running = running;
    // A button that is disabled would drop the keyboard's focus.
    if (document.activeElement === (running ? this.#runButton : this.#stopButton)) this.focus();
    this.#runButton.disabled = Boolean(running);
    this.#stopButton.disabled = !running;
  }
}
