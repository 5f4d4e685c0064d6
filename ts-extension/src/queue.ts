import { abortedBeforeSending } from "./errors.js";

/** Runs tasks one at a time, in the order that they were added. */
export class Queue {
  #last: Promise<void> = Promise.resolve();

  /** A task whose signal aborts while it waits is rejected at once, and never starts. */
  add<T>(task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw abortedBeforeSending(signal);
      const onAbort = () => signal && reject(abortedBeforeSending(signal));
      signal?.addEventListener("abort", onAbort);
      this.#last = this.#last
        .then(async () => {
          signal?.removeEventListener("abort", onAbort);
          if (!signal?.aborted) resolve(await task());
        })
        .catch(reject);
    });
  }
}
