import { clip } from "../tool/clip.js";
import type { OutputChunk } from "../types.js";

/** The `data` of a transient `data-plimsoll-output` part. It is not verified: the tool's result is. */
export interface OutputDelta {
  toolCallId: string;
  stream: "stdout" | "stderr";
  text: string;
  /** Present on the last delta of a call that printed more than is streamed. */
  cut?: true;
}

const batchMs = 100;
/** Even if JSON spends six bytes on each character, one delta is well within Trigger.dev's limit on a chunk. */
const deltaChars = 64 * 1024;
/** The most that is streamed of one call. */
const totalChars = 1024 * 1024;
/** Trigger.dev stores each delta, so their number is bounded too. */
const totalDeltas = 4000;

/** Batches one call's live output into a few deltas for the browser. */
export class Deltas {
  readonly #toolCallId: string;
  readonly #write: (delta: OutputDelta) => void;
  /**
   * The unsent text of each stream. The streams are batched apart, so that alternating lines do not each make a delta.
   */
  readonly #pending = new Map<OutputDelta["stream"], string>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #chars = 0;
  #count = 0;
  #cut = false;

  constructor(toolCallId: string, write: (delta: OutputDelta) => void) {
    this.#toolCallId = toolCallId;
    this.#write = write;
  }

  readonly add = ({ stream, text }: OutputChunk): void => {
    if (this.#cut || !text) return;
    this.#pending.set(stream, (this.#pending.get(stream) ?? "") + text);
    this.#timer ??= setTimeout(() => this.flush(), batchMs);
  };

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (let [stream, unsent] of this.#pending) {
      while (unsent && !this.#cut) {
        const text = clip(unsent, deltaChars, "");
        unsent = unsent.slice(text.length);
        this.#chars += text.length;
        this.#count++;
        this.#cut = this.#chars > totalChars || this.#count >= totalDeltas;
        this.#write({ toolCallId: this.#toolCallId, stream, text, ...(this.#cut && { cut: true }) });
      }
    }
    this.#pending.clear();
  }
}
