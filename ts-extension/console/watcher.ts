// Keeps asking the daemon what the session is doing, so that the page follows other tabs and clients.

import { type SessionActivity, sessionActivity } from "../src/index.js";
import { sleep } from "../src/sleep.js";
import { alertIfEnded, clearAlert, showAlert } from "./banner.js";
import { problemOf } from "./format.js";
import type { Handles } from "./handles.js";

/** What came of the latest question: an answer, none, or a refusal of the link. */
export type Contact = "live" | "unreachable" | "ended";

interface Options {
  handles(): Handles;
  /** Whether a change is expected at any moment. */
  isEager(): boolean;
  onActivity(activity: SessionActivity): void;
  onLostContact(contact: Contact): void;
}

/** The pauses between questions. */
const eagerMs = 200;
const visibleMs = 1000;
const hiddenMs = 10_000;
const answerWaitMs = 5000;

/**
 * It polls, because a browser allows only six connections to an HTTP/1.1 host. With a stream held open by each tab, a
 * few tabs would leave none for Stop.
 */
export class Watcher {
  readonly #options: Options;
  #pause = new AbortController();
  /** The handles whose link the daemon has refused. They are not used again. */
  #ended: Handles | undefined;

  constructor(options: Options) {
    this.#options = options;
    document.addEventListener("visibilitychange", () => this.askNow());
    addEventListener("online", () => this.askNow());
    addEventListener("offline", () => this.askNow());
  }

  async run(): Promise<never> {
    for (;;) {
      this.#pause = new AbortController();
      await this.#ask();
      const usualMs = document.hidden ? hiddenMs : visibleMs;
      await sleep(this.#options.isEager() ? eagerMs : usualMs, this.#pause.signal);
    }
  }

  askNow(): void {
    this.#pause.abort();
  }

  async #ask(): Promise<void> {
    const handles = this.#options.handles();
    if (handles === this.#ended) return;
    const signal = AbortSignal.timeout(answerWaitMs);
    let activity: SessionActivity;
    try {
      activity = await sessionActivity(handles.reader, { signal });
    } catch (error) {
      // A new link may have been pasted meanwhile.
      if (handles !== this.#options.handles()) return;
      this.#showFailure(handles, error, signal.aborted ? "the daemon did not answer in time" : problemOf(error));
      return;
    }
    clearAlert();
    this.#options.onActivity(activity);
  }

  #showFailure(handles: Handles, error: unknown, problem: string): void {
    if (alertIfEnded(error, handles.link)) {
      this.#ended = handles;
      this.#options.onLostContact("ended");
      return;
    }
    showAlert("The daemon cannot be reached.", `This tab keeps trying, and may be behind: ${problem}.`);
    this.#options.onLostContact("unreachable");
  }
}
