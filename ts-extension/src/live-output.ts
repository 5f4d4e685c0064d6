import { MayHaveRunError, verify } from "./errors.js";
import { type Chunk, Outcome, type RunResponse, Stream } from "./gen/plimsoll/v1/run_pb.js";
import { hash } from "./record/digest.js";
import { RunningHash } from "./record/running-hash.js";
import { withDefaults } from "./record/sections.js";
import { newDecoder } from "./text.js";
import type { OutputChunk } from "./types.js";

const streams = ["stdout", "stderr"] as const;

/** Passes a call's chunks to `onOutput` as they come, and afterwards checks them against the verified answer. */
export class LiveOutput {
  /** Whether any chunk has come, which shows that the code ran. */
  started = false;
  readonly #onOutput: (chunk: OutputChunk) => void;
  readonly #seen = { stdout: new RunningHash(), stderr: new RunningHash() };
  readonly #decoders = { stdout: newDecoder(), stderr: newDecoder() };
  /** What `onOutput` threw. It is wrapped, because even undefined can be thrown. */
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
    const answer = withDefaults(response);
    for (const name of streams) {
      // If the reader fell behind, the daemon streamed less than the code printed, and recorded the hash of that.
      const expected = answer.result.streamed?.[`${name}Sha256`] ?? answer[name].sha256;
      verify(this.#seen[name].sum() === expected, "output", `the streamed ${name} is not what the record covers`);
    }
  }

  /** Checks the chunks of a stream that broke, which must be how the output begins. */
  async checkBeginning(response: RunResponse): Promise<void> {
    const answer = withDefaults(response);
    for (const name of streams) {
      const seen = this.#seen[name];
      const { head, totalBytes, sha256 } = answer[name];
      // No hash covers a beginning that ends inside the bytes that were cut.
      if (seen.length > head.length && seen.length < totalBytes) continue;
      // When the daemon crashes during a call, the stored result lacks the output that was streamed.
      if (seen.length > totalBytes && answer.result.outcome === Outcome.LOST) continue;
      const expected = seen.length <= head.length ? await hash(head.subarray(0, seen.length)) : sha256;
      verify(seen.sum() === expected, "output", `the streamed ${name} is not how the output begins`);
    }
  }

  /** Delivers what a broken stream or a slow reader missed, as far as the verified answer has it without a gap. */
  finish(response: RunResponse): void {
    const answer = withDefaults(response);
    for (const name of streams) {
      const missed = answer[name].head.slice(this.#seen[name].length);
      this.#deliver(name, missed, false);
    }
    if (this.#thrown) throw new MayHaveRunError("onOutput threw", this.#thrown);
  }

  #deliver(stream: OutputChunk["stream"], bytes: Uint8Array, more: boolean): void {
    const text = this.#decoders[stream].decode(bytes, { stream: more });
    if (this.#thrown || (bytes.length === 0 && text === "")) return;
    try {
      this.#onOutput({ stream, bytes, text });
    } catch (cause) {
      // `finish` throws it. From here it would look like a broken connection, and leave a session's cell running.
      this.#thrown = { cause };
    }
  }
}
