import type { Language } from "../src/index.js";
import { button, byId, element } from "./dom.js";
import { type Draft, DraftStore } from "./drafts.js";
import { languageNames } from "./format.js";

interface Options {
  sessionId: string;
  languages: Language[];
  /** Runs a cell. It shows its own failure, in the notebook. */
  run(cell: Draft): Promise<void>;
  /** Stops the cells that were sent from this tab. */
  stop(): void;
}

/** The form in which the next cell is written. It runs one cell at a time, and never writes over a draft. */
export class Editor {
  readonly #form = byId("editor", HTMLFormElement);
  readonly #code = byId("code", HTMLTextAreaElement);
  readonly #language = byId("language", HTMLSelectElement);
  readonly #runButton = byId("run", HTMLButtonElement);
  readonly #stopButton = byId("stop", HTMLButtonElement);
  readonly #options: Options;
  readonly #store: DraftStore;
  /** The drafts that made way for another, oldest first. */
  #setAside: Draft[];
  /** The code of the cell that Edit last copied. Unless it has been changed, it is no loss. */
  #copied = "";
  #hasChosenLanguage = false;

  constructor(options: Options) {
    this.#options = options;
    this.#language.append(...options.languages.map((language) => new Option(languageNames[language], language)));
    this.#store = new DraftStore(options.sessionId);
    const [draft, ...setAside] = this.#store.load();
    this.#setAside = setAside;
    if (draft) this.#show(draft);

    this.#code.addEventListener("input", () => this.#save());
    this.#language.addEventListener("change", () => this.#save());
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.#submit();
    });
    this.#code.addEventListener("keydown", (event) => {
      const hasModifier = event.shiftKey || event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !hasModifier || event.isComposing) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    this.#stopButton.addEventListener("click", options.stop);
    document.addEventListener("keydown", (event) => {
      // While a dialog is open, Escape is for closing that.
      if (event.key === "Escape" && !event.isComposing && !document.querySelector("dialog[open]")) options.stop();
    });
    // Another tab may have changed a draft in the browser's copy, which is all that is left once this one has closed.
    addEventListener("pagehide", () => this.#save());
  }

  /** Copies an earlier cell into the editor. */
  edit(cell: Draft): void {
    this.#replace(cell);
    this.#copied = cell.code;
  }

  /** Takes back a cell that did not run. It is set aside if the user has begun another. */
  takeBack(cell: Draft): void {
    const draft = this.#draft();
    if (draft.code.trim() && draft.code !== cell.code) {
      this.#setAside.push(cell);
      this.#show(draft);
    } else {
      this.#show(cell);
    }
  }

  /** Selects the language of the first cell that is shown, the newest, unless the user has chosen or begun to write. */
  suggestLanguage(language: Language): void {
    if (!this.#hasChosenLanguage) this.#selectLanguage(language);
    this.#hasChosenLanguage = true;
  }

  showCanStop(canStop: boolean): void {
    this.#enable(this.#stopButton, canStop);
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

  #draft(): Draft {
    const language = this.#options.languages[this.#language.selectedIndex] ?? "javascript";
    return { code: this.#code.value, language };
  }

  #save(): void {
    this.#hasChosenLanguage = true;
    this.#store.save([this.#draft(), ...this.#setAside]);
  }

  #selectLanguage(language: Language): void {
    if (this.#options.languages.includes(language)) this.#language.value = language;
  }

  /** Shows and saves a draft, with those that are set aside. */
  #show({ code, language }: Draft): void {
    if (this.#code.value !== code) this.#code.value = code;
    this.#selectLanguage(language);
    byId("set-aside", HTMLElement).replaceChildren(...this.#setAside.map((draft) => this.#setAsideView(draft)));
    this.#save();
  }

  /** Puts other code in the editor, and sets aside what was there. */
  #replace(next: Draft): void {
    const draft = this.#draft();
    const isWorthKeeping = draft.code.trim() && draft.code !== this.#copied && draft.code !== next.code;
    if (isWorthKeeping) this.#setAside.push(draft);
    this.#copied = "";
    this.#show(next);
    this.focus();
  }

  #setAsideView(draft: Draft): HTMLElement {
    const remove = () => {
      this.#setAside = this.#setAside.filter((each) => each !== draft);
    };
    const restore = button("Restore", () => {
      remove();
      this.#replace(draft);
    });
    const discard = button("Discard", () => {
      remove();
      this.#show(this.#draft());
      this.focus();
    });
    const beginning = element("code", "", draft.code.slice(0, 200));
    return element("li", "", element("span", "hint", "Draft"), beginning, restore, discard);
  }

  async #submit(): Promise<void> {
    const cell = this.#draft();
    if (this.#runButton.disabled || !cell.code.trim()) return;
    this.#copied = "";
    this.#show({ ...cell, code: "" });
    this.#enable(this.#runButton, false);
    try {
      await this.#options.run(cell);
    } finally {
      this.#enable(this.#runButton, true);
    }
  }

  #enable(control: HTMLButtonElement, enabled: boolean): void {
    // Disabling the button that has the keyboard's focus would lose the focus.
    if (!enabled && document.activeElement === control) this.focus();
    control.disabled = !enabled;
  }
}
