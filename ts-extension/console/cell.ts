import {
  NotDispatchedError,
  type Outcome,
  type OutputChunk,
  type RunResult,
  type StoredRequest,
  VerificationError,
} from "../src/index.js";
import { button, element } from "./dom.js";
import type { Draft } from "./drafts.js";
import { duration, languageNames, messageOf, problemOf, size } from "./format.js";
import { LiveView } from "./live.js";
import { answerLine } from "./pause.js";
import { resultViews } from "./result.js";
import { rewindViews } from "./rewind.js";

/** What a call sent: code, the steps of a project, the answers to a pause, a rewind, or only files. */
export type Source = Pick<StoredRequest, "code" | "language" | "steps" | "remove" | "resume" | "rewind"> &
  Partial<Pick<StoredRequest, "files">> & { upload?: { path: string; size: number }; codeTruncated?: boolean };

/** What is known of a call that has no result yet. */
export interface Progress {
  state: "running" | "waiting" | "unknown";
  label: string;
  note?: string;
}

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

/** One call in the notebook: what was sent, and then what came of it. */
export class Cell {
  readonly view: HTMLElement;
  readonly #number = element("span", "number");
  readonly #summary = element("span", "summary");
  readonly #status = element("span", "status");
  readonly #output = element("div", "output");
  readonly #note = element("p", "progress");
  readonly #undone = element("span", "hint");
  readonly #isRewind: boolean;
  #live: LiveView | undefined;
  #stopButton: HTMLElement | undefined;

  constructor(sent: Source, edit: (cell: Draft) => void) {
    const { code, language, codeTruncated, steps } = sent;
    this.#isRewind = sent.rewind !== undefined;
    const written = fileLabels(sent);
    const kind = kindOf(sent);
    const source =
      code ?? steps?.map((step) => `$ ${step}`).join("\n") ?? sent.resume?.answers.map(answerLine).join("\n");
    // The button outlives the call. It uses bind, because a closure made here could keep the files in memory.
    const isWhole = code !== undefined && language !== undefined && !codeTruncated;
    const editButton = isWhole && button("Edit", edit.bind(undefined, { code, language }));
    this.view = element(
      "article",
      "cell",
      element("header", "", this.#number, kind, this.#summary, editButton, this.#status),
      written.length > 0 && element("p", "written", written.join(", ")),
      source && element("pre", "source", source, codeTruncated && "\n[... the rest comes with its result ...]"),
      this.#output,
      this.#note,
    );
  }

  /** How it ended, in words for a screen reader. */
  get ending(): string {
    return `${this.#summary.textContent} ${this.#status.textContent}`;
  }

  /** Shows live output, which is not yet verified. */
  stream(chunk: OutputChunk): void {
    if (!this.#live) {
      this.#live = new LiveView();
      this.#output.append(this.#live.view);
    }
    this.#live.add(chunk);
  }

  /** Shows that the call has no result yet, and offers to stop it. */
  showProgress({ state, label, note = "" }: Progress, stop: () => void): void {
    if (!this.#stopButton) {
      this.#stopButton = button("Stop", stop);
      this.#stopButton.setAttribute("aria-label", "Stop this call");
      this.#status.before(this.#stopButton);
      // The call may have been given up as unanswered, and then have turned up after all.
      this.#output.replaceChildren();
      this.#live = undefined;
    }
    this.view.dataset.state = state;
    this.#status.textContent = label;
    this.#note.textContent = note;
  }

  /** Shows how far an upload has come. */
  showUploaded(done: number, total: number): void {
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

  /** Shows that no answer came, and that the daemon does not list the call. */
  showMissing(): void {
    if (this.view.dataset.state === "unanswered") return;
    const note = "No answer came, and the daemon is not running this call. If it ran, it has a cell of its own.";
    this.#output.replaceChildren(element("p", "note", note));
    this.#setState("unanswered", "No answer");
  }

  /** Shows that a past call could not be fetched. That call did run, so the label is never "Nothing ran". */
  failToLoad(sequence: number, error: unknown): void {
    this.#number.textContent = `${sequence}`;
    this.#output.replaceChildren(element("p", "problem", `This call cannot be shown: ${problemOf(error)}.`));
    if (error instanceof VerificationError) this.#setState("failed", "Verification failed");
    else this.#setState("unanswered", "Not loaded");
  }

  /** Shows how the call has ended. */
  #setState(state: string, label: string): void {
    this.view.dataset.state = state;
    this.#status.textContent = label;
    this.#note.textContent = "";
    this.#stopButton?.remove();
    this.#stopButton = undefined;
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
