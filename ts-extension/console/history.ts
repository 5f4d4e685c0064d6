import { isDaemonError } from "../src/connection.js";
import { type RunRecord, type RunResult, type Session, type StoredCall, VerificationError } from "../src/index.js";
import { Queue } from "../src/queue.js";
import type { Cell, Source } from "./cell.js";
import { byId } from "./dom.js";
import { showTier } from "./load-line.js";
import type { Receipts } from "./receipts.js";
import { undoneBy } from "./rewind.js";

interface Options {
  /** The chain as it was when the page opened. */
  records: RunRecord[];
  receipts: Receipts;
  reader(): Session;
  /** Gives the cell for a call that has been fetched. */
  cellFor(call: StoredCall): Cell;
  newCell(source: Source): Cell;
}

/** How many past calls are fetched at a time. */
const pageSize = 25;

/** The calls that are in the chain, in its order, with their receipts and the tier of the newest. */
export class History {
  readonly #view = byId("cells", HTMLElement);
  readonly #earlier = byId("earlier", HTMLButtonElement);
  readonly #options: Options;
  /** The session orders single requests, but showing a call takes several. */
  readonly #tasks = new Queue();
  /** The cells that are shown, and the target of each rewind among them, by sequence. */
  readonly #shown = new Map<number, Cell>();
  readonly #rewinds = new Map<number, number>();
  /** The page's own calls that have their results, and wait for those before them to be shown. */
  readonly #answered = new Map<number, { cell: Cell; result: RunResult }>();
  /** How many calls at the start of the chain are not shown yet. */
  #notShown: number;
  /** The sequence of the latest call that is shown. */
  #newest: number;
  #hasFirstPage = false;

  constructor(options: Options) {
    this.#options = options;
    this.#notShown = options.records.length;
    this.#newest = options.records.length;
    options.receipts.linked(options.records);
  }

  /** Shows the chain up to a sequence. If it rejects, a later call goes on from where this one got to. */
  catchUp(sequence: number): Promise<void> {
    return this.#tasks.add(async () => {
      if (!this.#hasFirstPage) await this.#showEarlier();
      this.#hasFirstPage = true;
      while (this.#newest < sequence) {
        this.#view.append(await this.#viewAt(this.#newest + 1));
        this.#newest++;
        this.#markUndone();
      }
    });
  }

  /** Adds one of the page's own calls, whose cell shows its result already. */
  addAnswered(cell: Cell, result: RunResult): Promise<void> {
    const { sequence } = result.record;
    this.#answered.set(sequence, { cell, result });
    return this.catchUp(sequence).then(() => {
      // It is still there if the same call was fetched first. The two receipts must then agree.
      if (this.#answered.delete(sequence)) this.#options.receipts.verified(result.record);
    });
  }

  /** Adds a cell that has no place in the chain. */
  addUnrecorded(cell: Cell): void {
    this.#view.append(cell.view);
  }

  showEarlier(): Promise<void> {
    return this.#tasks.add(() => this.#showEarlier());
  }

  async #showEarlier(): Promise<void> {
    const end = Math.max(0, this.#notShown - pageSize);
    while (this.#notShown > end) {
      this.#view.prepend(await this.#viewAt(this.#notShown));
      this.#notShown--;
    }
    this.#earlier.hidden = end === 0;
    this.#markUndone();
  }

  #markUndone(): void {
    if (this.#rewinds.size === 0) return;
    const undone = undoneBy(this.#rewinds, this.#newest);
    for (const [sequence, cell] of this.#shown) cell.showUndone(undone.get(sequence));
  }

  async #viewAt(sequence: number): Promise<HTMLElement> {
    const own = this.#answered.get(sequence);
    this.#answered.delete(sequence);
    if (own) return this.#accept(own.cell, own.result);

    let call: StoredCall;
    try {
      call = await this.#options.reader().callAt(sequence);
    } catch (error) {
      return this.#viewOfFailure(sequence, error);
    }
    const { request, result } = call;
    // The page's own answer may have come meanwhile.
    const cell = this.#answered.get(sequence)?.cell ?? this.#options.cellFor(call);
    cell.finish(result);
    if (request.rewind && result.outcome === "ok") this.#rewinds.set(sequence, request.rewind.toSequence);
    return this.#accept(cell, result);
  }

  #accept(cell: Cell, result: RunResult): HTMLElement {
    const { sequence } = result.record;
    this.#shown.set(sequence, cell);
    this.#options.receipts.verified(result.record);
    if (sequence >= this.#newest) showTier(result, `by receipt ${sequence}`);
    return cell.view;
  }

  /** Stands in for a call that is damaged. Any other error is thrown, because a later attempt may do better. */
  async #viewOfFailure(sequence: number, error: unknown): Promise<HTMLElement> {
    const { reader, receipts, newCell } = this.#options;
    const isUnreadable = error instanceof Error && isDaemonError(error.cause);
    if (!(error instanceof VerificationError) && !isUnreadable) throw error;
    if (error instanceof VerificationError) receipts.failed(error);
    if (sequence > this.#newest) {
      // If the records cannot be had either, the receipts say that not all have been checked.
      const records = await reader()
        .records()
        .catch(() => []);
      receipts.linked(records.slice(0, sequence));
    }
    const cell = newCell({});
    cell.failToLoad(sequence, error);
    return cell.view;
  }
}
