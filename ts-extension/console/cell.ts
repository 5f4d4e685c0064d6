import {
  NotDispatchedError,
  type Outcome,
  type OutputChunk,
  type RunResult,
  type StoredRequest,
  VerificationError,
} from "../src/index.js";
import { button, element } from "./dom.js";
import { duration, languageNames, messageOf, problemOf, size } from "./format.js";
import { answerLine } from "./pause.js";
import { resultViews } from "./result.js";
import { rewindViews } from "./rewind.js";

/** What a call sent: code, the steps of a project, the answers to a pause, a rewind, or only files. */
export type Source = Pick<StoredRequest, "code" | "language" | "steps" | "remove" | "resume" | "rewind"> &
  Partial<Pick<StoredRequest, "files">> & { upload?: { path: string; size: number } };

/** The label for each outcome. Success needs none. */
const endings: Record<Outcome | "paused", string> = {
  ok: "",
  error: "Error",
  timeout: "Timed out",
  out_of_memory: "Out of memory",
  interrupted: "Stopped",
  lost: "Lost",
  paused: "Paused",
};

// A loop can print without end, so only the newest live output stays in the page.
const maxLiveChunks = 500;
const maxLiveCharacters = 100_000;

/** One call in the notebook: what was sent, and then what came of it. */
export class Cell {
  readonly view: HTMLElement;
  readonly #number = element("span", "number");
  readonly #summary = element("span", "summary");
  readonly #status = element("span", "status");
  readonly #output = element("div", "output");
  readonly #live = element("pre");
  readonly #undone = element("span", "hint");
  readonly #isRewind: boolean;
  #liveCharacters = 0;

  constructor(sent: Source, edit: () => void) {
    const { code, steps } = sent;
    this.#isRewind = sent.rewind !== undefined;
    const written = fileLabels(sent);
    const kind = kindOf(sent);
    const source =
      code ?? steps?.map((step) => `$ ${step}`).join("\n") ?? sent.resume?.answers.map(answerLine).join("\n");
    const editButton = code !== undefined && button("Edit", edit);
    this.view = element(
      "article",
      "cell",
      element("header", "", this.#number, kind, this.#summary, editButton, this.#status),
      written.length > 0 && element("p", "written", written.join(", ")),
      source && element("pre", "source", source),
      this.#output,
    );
    this.#setState("running", "Running, not yet verified");
  }

  /** How it ended, in words for a screen reader. */
  get ending(): string {
    return `${this.#summary.textContent} ${this.#status.textContent}`;
  }

  /** Shows live output, which is not yet verified. */
  stream({ stream, text }: OutputChunk): void {
    const live = this.#live;
    if (!live.parentNode) this.#output.append(element("div", "live", live));
    const kept = text.slice(-maxLiveCharacters);
    live.append(element("span", stream, kept));
    this.#liveCharacters += kept.length;
    while (this.#liveCharacters > maxLiveCharacters || live.childElementCount > maxLiveChunks) {
      this.#liveCharacters -= live.firstChild?.textContent?.length ?? 0;
      live.firstChild?.remove();
    }
  }

  /** Shows how far an upload has come. */
  showProgress(done: number, total: number): void {
    this.#summary.textContent = `${size(done)} of ${size(total)}`;
  }

  /** Replaces the live output with the verified result. */
  finish(result: RunResult): void {
    const ending = endings[result.outcome];
    this.#number.textContent = `${result.record.sequence}`;
    this.#summary.replaceChildren(`${duration(result.durationMs)} `, element("b", result.pending ? "" : "bad", ending));
    this.#output.replaceChildren(...(this.#isRewind && !result.error ? rewindViews(result) : resultViews(result)));
    this.#setState("verified", "Verified");
  }

  /** Says which rewind has taken this call's changes back, if one has. */
  showUndone(by: number | undefined): void {
    this.#undone.textContent = `Undone by ${by}`;
    if (by === undefined) this.#undone.remove();
    else this.#summary.after(this.#undone);
    this.view.classList.toggle("undone", by !== undefined);
  }

  /** Shows why there is no result. It removes the live output, because no receipt covers that. */
  fail(error: unknown): void {
    this.#output.replaceChildren(element("p", "problem", `${messageOf(error)}.`));
    if (error instanceof VerificationError) {
      this.#output.append(element("p", "hint", "The answer and its output are withheld."));
      this.#setState("failed", "Verification failed");
    } else {
      this.#setState("unanswered", error instanceof NotDispatchedError ? "Nothing ran" : "No answer");
    }
  }

  /** Shows that a past call could not be fetched. That call did run, so the label is never "Nothing ran". */
  failToLoad(sequence: number, error: unknown): void {
    this.#number.textContent = `${sequence}`;
    this.#output.replaceChildren(element("p", "problem", `This call cannot be shown: ${problemOf(error)}.`));
    if (error instanceof VerificationError) this.#setState("failed", "Verification failed");
    else this.#setState("unanswered", "Not loaded");
  }

  #setState(state: string, label: string): void {
    this.view.dataset.state = state;
    this.#status.textContent = label;
  }
}

function fileLabels({ files = {}, upload, remove = [] }: Source): string[] {
  const written = Object.entries(files).map(([path, { length }]) => ({ path, size: length }));
  if (upload) written.unshift(upload);
  return [...written.map((file) => `${file.path} (${size(file.size)})`), ...remove.map((path) => `${path} (removed)`)];
}

function kindOf(sent: Source): string {
  if (sent.language) return languageNames[sent.language];
  if (sent.steps) return "Project";
  if (sent.rewind) return sent.rewind.toSequence > 0 ? `Rewind to ${sent.rewind.toSequence}` : "Rewind to the start";
  if (sent.resume) return sent.resume.cancel ? "Cancel" : "Resume";
  return fileLabels(sent).length > 0 ? "Files" : "Call";
}
