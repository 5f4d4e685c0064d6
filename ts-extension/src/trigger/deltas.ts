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
/** At JSON's worst, six bytes for each, one delta is still well within the platform's limit on a chunk. */
const deltaChars = 64 * 1024;
const totalChars = 1024 * 1024;
/** Each change of stream starts a delta, and each delta is a record on the platform. */
const totalDeltas = 4000;

/** Gathers one call's output into few deltas. */
export class Deltas {
  readonly #toolCallId: string;
  readonly #write: (delta: OutputDelta) => void;
  /** One for each stream, in the order of their first text, so that alternating lines do not each make a delta. */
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
    for (let [stream, rest] of this.#pending) {
      while (rest && !this.#cut) {
        const text = clip(rest, deltaChars, "");
        rest = rest.slice(text.length);
        this.#chars += text.length;
        this.#cut = this.#chars > totalChars || ++this.#count >= totalDeltas;
        this.#write({ toolCallId: this.#toolCallId, stream, text, ...(this.#cut && { cut: true }) });
      }
    }
    this.#pending.clear();
  }
}
