import { interrupt, type OutputChunk, type Session } from "../src/index.js";
import { announce } from "./banner.js";
import type { Cell, Progress } from "./cell.js";
import type { Draft } from "./drafts.js";
import { problemOf } from "./format.js";
import type { Contact } from "./watcher.js";

/**
 * The last that was learnt of a call.
 * - `queued`: it waits in this tab, behind another of the tab's own.
 * - `sending`: the daemon has not been seen to have it.
 * - `waiting`, `running`: the daemon has it.
 * - `unlisted`: the daemon does not list it, so it may be in the chain by now.
 * - `missing`: it was not in the chain either.
 */
export type Phase = "queued" | "sending" | "waiting" | "running" | "unlisted" | "missing";

/** What the calls of a page have in common. */
export interface Surroundings {
  contact: Contact;
  /** The call that has the session's turn, if one has. */
  running: UnfinishedCall | undefined;
  reader(): Session;
  /** Says that what is known of a call has changed. */
  onChange(): void;
}

const stopWaitMs = 5000;

/** A call that has no result yet. It says only what is known, and never that the call has stopped: a result does that. */
export class UnfinishedCall {
  readonly cell: Cell;
  phase: Phase;
  /** It is undefined until the call is sent. */
  requestId: string | undefined;
  /** Whether this tab sent it, perhaps before a reload. */
  isOwn = false;
  /** The code, if the call is a cell from this tab's editor. */
  draft: Draft | undefined;
  /** Whether this page still has the request open, and so will get the answer itself. */
  isAwaited = false;
  readonly #surroundings: Surroundings;
  readonly #abort = new AbortController();
  /** `wanted` lasts until the daemon has taken the request to stop, however many attempts and links that needs. */
  #stop: "unwanted" | "wanted" | "asking" | "taken" = "unwanted";
  /** Why the latest attempt to stop it failed. */
  #stopProblem: string | undefined;

  constructor(cell: Cell, phase: Phase, surroundings: Surroundings) {
    this.cell = cell;
    this.phase = phase;
    this.#surroundings = surroundings;
  }

  /** The signal to send the call with. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** Whether its state is expected to change at any moment. */
  get isChanging(): boolean {
    const { contact, running } = this.#surroundings;
    if (contact !== "live") return false;
    if (this.phase === "running") return this.#stop === "taken";
    return !running && (this.phase === "sending" || this.phase === "waiting");
  }

  /** Shows live output, which also proves that the call is running. */
  stream(chunk: OutputChunk): void {
    if (this.phase !== "running") {
      this.phase = "running";
      this.#surroundings.onChange();
    }
    this.cell.stream(chunk);
  }

  stop(): void {
    if (this.#stop !== "asking") this.#stop = "wanted";
    // The signal keeps a call from being sent, or sent again. It would also hang up on a running call that cannot be
    // stopped, whose output is worth more than ever.
    if (this.phase !== "running") this.#abort.abort();
    this.#surroundings.onChange();
    void this.stopIfWanted();
  }

  async stopIfWanted(): Promise<void> {
    if (this.#stop !== "wanted" || this.requestId === undefined) return;
    this.#stop = "asking";
    const signal = AbortSignal.timeout(stopWaitMs);
    try {
      const found = await interrupt(this.#surroundings.reader(), this.requestId, { signal });
      this.#stop = found ? "taken" : "wanted";
      this.#stopProblem = undefined;
    } catch (error) {
      if (!this.#stopProblem) announce("The call was not stopped, and may still be running.");
      this.#stop = "wanted";
      this.#stopProblem = signal.aborted ? "the daemon did not answer in time" : problemOf(error);
    }
    this.#surroundings.onChange();
  }

  show(): void {
    if (this.phase === "missing") this.cell.showMissing();
    else this.cell.showProgress(this.#progress(), () => this.stop());
  }

  #progress(): Progress {
    const { contact, running } = this.#surroundings;
    if (this.phase === "queued") return { state: "waiting", label: "Waiting for the call above" };
    if (this.#stopProblem) return { state: "unknown", label: "Not stopped", note: this.#whyNotStopped() };
    if (contact === "unreachable") {
      const note = "The daemon cannot be reached, so this tab does not know whether the code is running.";
      return { state: "unknown", label: "Waiting for the network", note };
    }
    // A request that is open will still get its answer after the link has ended.
    if (contact === "ended" && !(this.isAwaited && this.phase === "running")) {
      return { state: "unknown", label: "May be running", note: "Paste a new link into this tab to follow it." };
    }
    if (this.phase === "unlisted") return { state: "waiting", label: "Looking for its result" };
    if (this.#stop !== "unwanted") return { state: "running", label: "Stopping" };
    if (this.phase === "running" && this.isAwaited) return { state: "running", label: "Running, not yet verified" };
    if (this.phase === "running") return { state: "running", label: "Running", note: "Its output comes when it ends." };
    if (running?.isOwn) return { state: "waiting", label: "Waiting for this tab's call" };
    if (running) return { state: "waiting", label: "Waiting for another tab or client" };
    return { state: "waiting", label: this.phase === "waiting" ? "Waiting for the daemon" : "Sending" };
  }

  #whyNotStopped(): string {
    if (this.#surroundings.contact === "ended") {
      return "The link has ended, so the code may still be running. Paste a new link into this tab, and it will be stopped.";
    }
    return `The code may still be running, because the request to stop it failed: ${this.#stopProblem}. This tab keeps trying.`;
  }
}
