import { downloadFile, type Session } from "../src/index.js";
import { button, byId, element } from "./dom.js";
import { problemOf, size } from "./format.js";
import { save } from "./save.js";

interface Options {
  session: Session;
  /** It shows its own failure, in the notebook. */
  upload(file: File): Promise<unknown>;
  onError(error: unknown): void;
}

/** Lists the session's work directory. The user can drop or pick files to add, and click one to download it. */
export class FilesPanel {
  readonly #list = byId("files", HTMLElement);
  readonly #problem = byId("files-problem", HTMLElement);
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
    const picker = byId("picker", HTMLInputElement);
    byId("choose", HTMLElement).addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      void this.#attempt(() => this.#add([...(picker.files ?? [])]));
      // Otherwise choosing the same file again would fire no change event.
      picker.value = "";
    });
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      document.addEventListener(type, (event) => {
        const carried = event.dataTransfer;
        if (!carried?.types.includes("Files")) return;
        event.preventDefault();
        document.body.classList.toggle("dropping", type === "dragover");
        if (type === "drop") void this.#attempt(() => this.#add([...carried.files]));
      });
    }
  }

  refresh(): Promise<void> {
    return this.#attempt(async () => {
      const rows = document.createDocumentFragment();
      for (const file of await this.#options.session.listFiles()) {
        const name = button(file.path, () => this.#attempt(() => this.#download(file.path)));
        name.setAttribute("aria-label", `Download ${file.path}`);
        rows.append(element("li", "", name, element("span", "hint", size(file.size))));
      }
      this.#list.replaceChildren(rows);
    });
  }

  async #download(path: string): Promise<void> {
    const { body } = await downloadFile(this.#options.session, path);
    const parts: Blob[] = [];
    // A Response would read the stream in one step, but Chromium then hides why it failed.
    await body.pipeTo(new WritableStream({ write: (part) => void parts.push(new Blob([part.slice()])) }));
    save(path.slice(path.lastIndexOf("/") + 1), new Blob(parts));
  }

  async #add(files: File[]): Promise<void> {
    for (const file of files) await this.#options.upload(file);
  }

  /** Runs a task, and shows its error in the panel. */
  async #attempt(task: () => Promise<void>): Promise<void> {
    this.#problem.textContent = "";
    try {
      await task();
    } catch (error) {
      this.#problem.textContent = `${problemOf(error)}.`;
      this.#options.onError(error);
    }
  }
}
