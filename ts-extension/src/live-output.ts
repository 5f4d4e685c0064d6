import { MayHaveRunError, verify } from "./errors.js";
import { type Chunk, Outcome, type RunResponse, Stream } from "./gen/plimsoll/v1/run_pb.js";
import { hash } from "./record/digest.js";
import { RunningHash } from "./record/running-hash.js";
import { partsOf } from "./record/sections.js";
import { newDecoder } from "./text.js";
import type { OutputChunk } from "./types.js";

const streams = ["stdout", "stderr"] as const;

/** Hands a call's chunks to `onOutput`, and afterwards checks them against the answer. */
export class LiveOutput {
  /** Whether any chunk has come, which shows that the code ran. */
  started = false;
  readonly #onOutput: (chunk: OutputChunk) => void;
  readonly #seen = { stdout: new RunningHash(), stderr: new RunningHash() };
  readonly #decoders = { stdout: newDecoder(), stderr: newDecoder() };
  #thrown: { cause: unknown } | undefined;

  constructor(onOutput: (chunk: OutputChunk) => void) {
    this.#onOutput = onOutput;
  }

  add({ stream, data }: Chunk): void {
    this.started = true;
    if (stream !== Stream.STDOUT && stream !== Stream.STDERR) return;
    const name = stream === Stream.STDOUT ? "stdout" : "stderr";
    this.#seen[name].add(data);
    this.#deliver(name, data, true);
  }

  /** Checks the chunks of a stream that ran to its end. */
  checkWhole(response: RunResponse): void {
    const parts = partsOf(response);
    for (const name of streams) {
      const expected = parts.result.streamed?.[`${name}Sha256`] ?? parts[name].sha256;
      verify(this.#seen[name].sum() === expected, "output", `the streamed ${name} is not what the record covers`);
    }
  }

  /** Checks the chunks of a stream that broke. No hash covers a beginning that ends inside the answer's cut. */
  async checkBeginning(response: RunResponse): Promise<void> {
    const parts = partsOf(response);
    for (const name of streams) {
      const seen = this.#seen[name];
      const { head, totalBytes, sha256 } = parts[name];
      if (seen.length > head.length && seen.length < totalBytes) continue;
      // A crash takes the output of the call that it cuts off with it.
      if (seen.length > totalBytes && parts.result.outcome === Outcome.LOST) continue;
      const expected = seen.length <= head.length ? await hash(head.subarray(0, seen.length)) : sha256;
      verify(seen.sum() === expected, "output", `the streamed ${name} is not how the output begins`);
    }
  }

  /** Delivers what a broken stream or a slow reader missed, as far as the verified answer has it without a gap. */
  finish(response: RunResponse): void {
    const parts = partsOf(response);
    for (const name of streams) this.#deliver(name, parts[name].head.slice(this.#seen[name].length), false);
    if (this.#thrown) throw new MayHaveRunError("onOutput threw", this.#thrown);
  }

  #deliver(stream: OutputChunk["stream"], bytes: Uint8Array, more: boolean): void {
    const text = this.#decoders[stream].decode(bytes, { stream: more });
    if (this.#thrown || (bytes.length === 0 && text === "")) return;
    try {
      this.#onOutput({ stream, bytes, text });
    } catch (cause) {
      // Thrown from here it would pass for a broken connection, and leave a session's cell running.
      this.#thrown = { cause };
    }
  }
}
