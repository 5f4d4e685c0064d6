import {
  type Description,
  NotDispatchedError,
  type RunResult,
  type Session,
  uploadFile,
  VerificationError,
} from "../src/index.js";
import { alertIfEnded } from "./banner.js";
import { Cell, type Source } from "./cell.js";
import { byId } from "./dom.js";
import { Editor } from "./editor.js";
import { FilesPanel } from "./files.js";
import { showTier } from "./load-line.js";
import { Receipts } from "./receipts.js";
import { undoneBy } from "./rewind.js";

/** How many past calls are fetched at a time. */
const pageSize = 25;

/** Sends the page's calls, and keeps its cells, files, tier and receipts in step with the session's chain. */
export class Notebook {
  readonly #cells = byId("cells", HTMLElement);
  readonly #earlier = byId("earlier", HTMLButtonElement);
  readonly #receipts = new Receipts();
  readonly #session: Session;
  readonly #editor: Editor;
  readonly #files: FilesPanel;
  /** The cells that are shown, and the target of each rewind among them, by sequence. */
  readonly #shown = new Map<number, Cell>();
  readonly #rewinds = new Map<number, number>();
  /** How many calls at the start of the chain are not shown yet. */
  #notShown = 0;
  /** The sequence of the latest call that is shown. */
  #newest = 0;
  #lastTask: Promise<unknown> = Promise.resolve();

  constructor(session: Session, description: Description) {
    this.#session = session;
    this.#editor = new Editor(description.languages, (source, signal) =>
      this.#call(source, (cell) => session.run({ ...source, signal, onOutput: (chunk) => cell.stream(chunk) })),
    );
    this.#editor.follow(this.#cells);
    this.#files = new FilesPanel({
      session,
      upload: (file) =>
        this.#call({ upload: { path: file.name, size: file.size } }, (cell) =>
          uploadFile(session, file.name, file, { onProgress: (done, total) => cell.showProgress(done, total) }),
        ),
      onError: (error) => this.#report(error),
    });
    this.#earlier.addEventListener("click", () => this.#inTurn(() => this.#showEarlier()));
    showTier(description, "by the daemon's word. No receipt yet");
  }

  /** Shows what the session already has. */
  open(): Promise<void> {
    this.#editor.focus();
    return this.#inTurn(async () => {
      const records = await this.#session.records();
      this.#receipts.linked(records);
      this.#notShown = records.length;
      this.#newest = records.length;
      await this.#showEarlier();
      await this.#files.refresh();
      this.#editor.reveal();
    });
  }

  /** Runs tasks one at a time. The session orders single requests, but showing one call takes several. */
  #inTurn<T>(task: () => Promise<T>): Promise<T> {
    const done = this.#lastTask.then(task);
    this.#lastTask = done.catch(() => {});
    return done;
  }

  /** Adds a cell, sends its call and shows the result. It resolves with false if nothing ran. */
  #call(source: Source, send: (cell: Cell) => Promise<RunResult>): Promise<boolean> {
    const cell = this.#newCell(source);
    this.#cells.append(cell.view);
    this.#editor.reveal();
    return this.#inTurn(async () => {
      try {
        const result = await send(cell);
        cell.finish(result);
        this.#shown.set(result.record.sequence, cell);
        await this.#catchUp(result.record.sequence, cell).catch((error) => this.#report(error));
        this.#showReceipt(result);
        await this.#files.refresh();
        return true;
      } catch (error) {
        cell.fail(error);
        this.#report(error);
        return !(error instanceof NotDispatchedError);
      } finally {
        byId("announcer", HTMLElement).textContent = cell.ending;
      }
    });
  }

  /** Shows the calls that joined the chain before this cell's: another client's, or one whose answer was lost. */
  async #catchUp(sequence: number, cell: Cell): Promise<void> {
    const first = this.#newest + 1;
    this.#newest = sequence;
    if (first === sequence) return;
    const records = await this.#session.records();
    this.#receipts.linked(records.slice(0, sequence));
    for (let missed = first; missed < sequence; missed++) cell.view.before(await this.#pastCallView(missed));
    this.#markUndone();
  }

  async #showEarlier(): Promise<void> {
    const end = Math.max(0, this.#notShown - pageSize);
    while (this.#notShown > end) {
      this.#cells.prepend(await this.#pastCallView(this.#notShown));
      this.#notShown--;
    }
    this.#earlier.hidden = end === 0;
    this.#markUndone();
  }

  #markUndone(): void {
    const undone = undoneBy(this.#rewinds, this.#newest);
    for (const [sequence, cell] of this.#shown) cell.showUndone(undone.get(sequence));
  }

  async #pastCallView(sequence: number): Promise<HTMLElement> {
    try {
      const { request, result } = await this.#session.callAt(sequence);
      const cell = this.#newCell(request);
      cell.finish(result);
      this.#shown.set(sequence, cell);
      if (request.rewind && result.outcome === "ok") this.#rewinds.set(sequence, request.rewind.toSequence);
      this.#showReceipt(result);
      return cell.view;
    } catch (error) {
      const cell = this.#newCell({});
      cell.failToLoad(sequence, error);
      this.#report(error);
      return cell.view;
    }
  }

  #newCell({ files, ...source }: Source): Cell {
    // The Edit button outlives the call. It uses bind, because a closure made here could keep the files in memory.
    return new Cell({ files, ...source }, this.#editor.load.bind(this.#editor, source));
  }

  #showReceipt(result: RunResult): void {
    const { sequence } = result.record;
    this.#receipts.verified(result.record);
    if (sequence === this.#newest) showTier(result, `by receipt ${sequence}`);
  }

  #report(error: unknown): void {
    if (error instanceof VerificationError) this.#receipts.failed(error);
    alertIfEnded(error);
  }
}
