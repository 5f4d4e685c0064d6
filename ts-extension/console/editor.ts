import type { Language } from "../src/index.js";
import type { Source } from "./cell.js";
import { byId } from "./dom.js";
import { languageNames } from "./format.js";

/** Runs a cell. It resolves with false if nothing ran, and the editor then puts the code back. */
type Run = (cell: { code: string; language: Language }, signal: AbortSignal) => Promise<boolean>;

/** The form in which the next cell is written. It runs one cell at a time. */
export class Editor {
  readonly #form = byId("editor", HTMLFormElement);
  readonly #code = byId("code", HTMLTextAreaElement);
  readonly #language = byId("language", HTMLSelectElement);
  readonly #runButton = byId("run", HTMLButtonElement);
  readonly #stopButton = byId("stop", HTMLButtonElement);
  #running: AbortController | undefined;

  constructor(languages: Language[], run: Run) {
    this.#language.append(...languages.map((language) => new Option(languageNames[language], language)));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      const language = languages[this.#language.selectedIndex];
      if (language) void this.#submit(language, run);
    });
    this.#code.addEventListener("keydown", (event) => {
      const hasModifier = event.shiftKey || event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !hasModifier || event.isComposing) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    this.#stopButton.addEventListener("click", () => this.#running?.abort());
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.isComposing) this.#running?.abort();
    });
  }

  /** Puts an earlier cell into the editor. */
  load({ code = "", language }: Source): void {
    this.#code.value = code;
    const isOffered = [...this.#language.options].some(({ value }) => value === language);
    if (isOffered) this.#language.value = language ?? "";
    this.focus();
  }

  focus(): void {
    this.#code.focus();
  }

  reveal(): void {
    this.#form.scrollIntoView({ block: "nearest" });
  }

  /** Keeps the editor in view as the cells above it grow, unless the user has scrolled away. */
  follow(cells: HTMLElement): void {
    let height = 0;
    new ResizeObserver(() => {
      const growth = cells.offsetHeight - height;
      height += growth;
      const formerTop = this.#form.getBoundingClientRect().top - growth;
      const wasInView = formerTop >= 0 && formerTop < innerHeight;
      if (growth > 0 && wasInView) this.reveal();
    }).observe(cells);
  }

  async #submit(language: Language, run: Run): Promise<void> {
    const code = this.#code.value;
    if (this.#running || !code.trim()) return;
    this.#code.value = "";
    const running = new AbortController();
    this.#setRunning(running);
    try {
      const mayHaveRun = await run({ code, language }, running.signal);
      if (!mayHaveRun) this.#code.value ||= code;
    } finally {
      this.#setRunning(undefined);
    }
  }

  #setRunning(running: AbortController | undefined): void {
    this.#running = running;
    // Disabling the button that has the keyboard's focus would lose the focus.
    const toDisable = running ? this.#runButton : this.#stopButton;
    if (document.activeElement === toDisable) this.focus();
    this.#runButton.disabled = Boolean(running);
    this.#stopButton.disabled = !running;
  }
}
