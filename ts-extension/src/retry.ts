import { sleep } from "./wait.js";

const firstDelayMs = 25;
const longestDelayMs = 1000;

/** Outlasts a daemon that drains its calls and then starts again. */
export const defaultReconnectMs = 60_000;
/** For a daemon that has never answered, whose URL may just be wrong. */
export const firstContactMs = 3000;

/** Spaces the attempts at one call. */
export class Backoff {
  #leftMs: number;
  #delayMs = firstDelayMs;
  #woke: number | undefined;

  constructor(patienceMs: number) {
    this.#leftMs = patienceMs;
  }

  /** Says, after a pause, whether to try again. */
  async wait(signal: AbortSignal | undefined): Promise<boolean> {
    // A long attempt was probably running the code, which is not time without a daemon.
    if (this.#woke !== undefined) this.#leftMs -= Math.min(performance.now() - this.#woke, 5 * longestDelayMs);
    if (this.#leftMs <= 0) return false;
    await sleep(Math.min(this.#delayMs, this.#leftMs), signal);
    this.#leftMs -= this.#delayMs;
    this.#delayMs = Math.min(2 * this.#delayMs, longestDelayMs);
    this.#woke = performance.now();
    return !signal?.aborted;
  }
}
