// node:timers/promises.

const timers = require("./timers.js");

/** @typedef {{signal?: any, ref?: boolean}} Options */

/**
 * Starts a timer, and resolves to `value` when it fires.
 * @param {(wake: () => void) => ReturnType<typeof timers.setTimeout>} start
 * @param {unknown} value
 * @param {Options} options
 * @returns {Promise<unknown>}
 */
function wait(start, value, { signal, ref = true }) {
  return new Promise((resolve, reject) => {
    const abort = () => {
      timer.close();
      const error = new Error("The operation was aborted", { cause: signal.reason });
      reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    if (!ref) timer.unref();
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort);
  });
}

/** @type {(delay?: number, value?: unknown, options?: Options) => Promise<unknown>} */
const setTimeout = (delay, value, options = {}) => wait((wake) => timers.setTimeout(wake, delay), value, options);
/** @type {(value?: unknown, options?: Options) => Promise<unknown>} */
const setImmediate = (value, options = {}) => wait(timers.setImmediate, value, options);

/** @type {(delay?: number, value?: unknown, options?: Options) => AsyncGenerator<unknown>} */
const setInterval = async function* (delay, value, options) {
  for (;;) yield await setTimeout(delay, value, options);
};

module.exports = { setTimeout, setImmediate, setInterval };
