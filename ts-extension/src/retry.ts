import { sleep } from "./sleep.js";

const firstDelayMs = 25;
const longestDelayMs = 1000;
/** The most that one attempt counts against the total. A longer one was probably running code on a live daemon. */
const longestAttemptMs = 5000;

/** How long to keep trying. It outlasts a daemon that finishes its calls and then starts again. */
export const defaultReconnectMs = 60_000;
/** How long to keep trying a daemon that has never answered, whose URL may just be wrong. */
export const firstContactMs = 3000;

/** Spaces the attempts at one call, with a delay that doubles, until a total time is used up. */
export class Backoff {
  #leftMs: number;
  #delayMs = firstDelayMs;
  #attemptStartedMs: number | undefined;

  constructor(totalMs: number) {
    this.#leftMs = totalMs;
  }

  /** Pauses, and returns whether to try again. */
  async wait(signal: AbortSignal | undefined): Promise<boolean> {
    if (this.#attemptStartedMs !== undefined) {
      this.#leftMs -= Math.min(performance.now() - this.#attemptStartedMs, longestAttemptMs);
    }
    if (this.#leftMs <= 0) return false;
    await sleep(Math.min(this.#delayMs, this.#leftMs), signal);
    this.#leftMs -= this.#delayMs;
    this.#delayMs = Math.min(2 * this.#delayMs, longestDelayMs);
    this.#attemptStartedMs = performance.now();
    return !signal?.aborted;
  }
}

/** How long to keep sending a call again while the daemon is too busy for it. */
export const defaultBusyWaitMs = 60_000;

/** Spaces the attempts at a call that is refused as busy. It counts from the first refusal. */
export class Patience {
  readonly #totalMs: number;
  #firstMs: number | undefined;

  constructor(totalMs: number) {
    this.#totalMs = totalMs;
  }

  /**
   * Pauses for between once and twice the advised time, so that refused clients do not all come back together.
   * Returns whether to try again, which is never so without advice.
   */
  async wait(advisedMs: number | undefined, signal: AbortSignal | undefined): Promise<boolean> {
    if (!advisedMs) return false;
    this.#firstMs ??= performance.now();
    const leftMs = this.#totalMs - (performance.now() - this.#firstMs);
    if (advisedMs > leftMs) return false;
    await sleep(Math.min(advisedMs * (1 + Math.random()), leftMs), signal);
    return !signal?.aborted;
  }
}
