import { downloadFile, type Session, type SessionActivity } from "../src/index.js";
import { Queue } from "../src/queue.js";
import { button, byId, element } from "./dom.js";
import { problemOf, size } from "./format.js";
import { chooseName } from "./name-clash.js";
import { save } from "./save.js";

interface Options {
  session(): Session;
  /** It shows its own failure, in the notebook. */
  upload(path: string, file: File): Promise<unknown>;
  onError(error: unknown): void;
}

/** Lists the session's work directory. The user can drop or pick files to add, and click one to download it. */
export class FilesPanel {
  readonly #list = byId("files", HTMLElement);
  readonly #problem = byId("files-problem", HTMLElement);
  readonly #note = byId("files-note", HTMLElement);
  readonly #rows = new Map<string, HTMLElement>();
  readonly #options: Options;
  /** Files are added one at a time, so that each sees the names of those before it. */
  readonly #additions = new Queue();
  /** The length of the chain when the list was last asked for. */
  #listedAt: number | undefined;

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

  /** Renews the list if the chain has grown. It does not ask during a call, because the question would wait for that. */
  follow({ sequence, unfinished }: SessionActivity): void {
    const isBusy = unfinished.length > 0;
    this.#note.textContent = isBusy ? "Files are listed, added and saved once the running call has ended." : "";
    if (isBusy || sequence === this.#listedAt) return;
    this.#listedAt = sequence;
    void this.#attempt(() => this.#refresh());
  }

  async #refresh(): Promise<void> {
    const files = await this.#options
      .session()
      .listFiles()
      .catch((error) => {
        this.#listedAt = undefined;
        throw error;
      });
    // A row that stays is left in place. Replacing it would lose the keyboard's focus, or a click that had begun.
    const paths = new Set(files.map(({ path }) => path));
    for (const [path, row] of this.#rows) {
      if (paths.has(path)) continue;
      row.remove();
      this.#rows.delete(path);
    }
    let next = this.#list.firstChild;
    for (const file of files) {
      const row = this.#rows.get(file.path) ?? this.#newRow(file.path);
      row.lastElementChild?.replaceChildren(size(file.size));
      if (row === next) next = row.nextSibling;
      else this.#list.insertBefore(row, next);
    }
  }

  #newRow(path: string): HTMLElement {
    const name = button(path, () => this.#attempt(() => this.#download(path)));
    name.setAttribute("aria-label", `Download ${path}`);
    const row = element("li", "", name, element("span", "hint"));
    this.#rows.set(path, row);
    return row;
  }

  async #download(path: string): Promise<void> {
    const { body } = await downloadFile(this.#options.session(), path);
    const parts: Blob[] = [];
    // A Response would read the stream in one step, but Chromium then hides why it failed.
    await body.pipeTo(new WritableStream({ write: (part) => void parts.push(new Blob([part.slice()])) }));
    save(path.slice(path.lastIndexOf("/") + 1), new Blob(parts));
  }

  #add(files: File[]): Promise<void> {
    return this.#additions.add(async () => {
      for (const file of files) {
        // The list in the page may be behind, so the daemon is asked.
        const listed = await this.#options.session().listFiles();
        const path = await chooseName(file.name, new Set(listed.map((each) => each.path)));
        if (path !== undefined) await this.#options.upload(path, file);
      }
    });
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
