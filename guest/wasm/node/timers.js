// node:timers, and the timer globals. loop.js does the scheduling.

const { coded } = require("../errors.js");
const loop = require("../loop.js");

const { apply } = Reflect;
const MAX_DELAY = 2 ** 31 - 1;

/** @type {Map<number, Timeout>} Timers that were turned into numbers, which clearTimeout also takes. */
const numbered = new Map();
let lastNumber = 0;

/** The handle of a timeout, an interval or an immediate. An immediate has no delay. */
class Timeout {
  /** @type {import("../loop.js").Task} */
  #task;
  #delay;
  #cleared = false;
  #number = 0;

  /**
   * @param {unknown} callback
   * @param {unknown[]} args
   * @param {number | undefined} delay
   * @param {boolean} repeats
   */
  constructor(callback, args, delay, repeats) {
    if (typeof callback !== "function") {
      throw coded(TypeError, "ERR_INVALID_ARG_TYPE", 'The "callback" argument must be of type function.');
    }
    const run = () => {
      if (repeats) this.refresh();
      else if (this.#number) numbered.delete(this.#number);
      apply(callback, this, args);
    };
    this.#task = { run, holds: true, entry: undefined };
    this.#delay = delay;
    this.refresh();
  }

  refresh() {
    if (!this.#cleared) loop.schedule(this.#task, this.#delay);
    return this;
  }

  ref() {
    loop.hold(this.#task, true);
    return this;
  }

  unref() {
    loop.hold(this.#task, false);
    return this;
  }

  hasRef() {
    return this.#task.holds;
  }

  close() {
    this.#cleared = true;
    loop.cancel(this.#task);
    if (this.#number) numbered.delete(this.#number);
    return this;
  }

  [Symbol.toPrimitive]() {
    this.#number ||= ++lastNumber;
    numbered.set(this.#number, this);
    return this.#number;
  }
}

/**
 * Returns a delay in whole milliseconds. As in Node, one that is out of range becomes 1.
 * @param {unknown} delay
 */
function clamp(delay) {
  const ms = +(/** @type {number} */ (delay));
  return ms >= 1 && ms <= MAX_DELAY ? ms | 0 : 1;
}

/** @param {unknown} timer */
function clearTimeout(timer) {
  if (timer instanceof Timeout) timer.close();
  else if (timer) numbered.get(Number(timer))?.close();
}

/** @type {(callback: (...args: any[]) => unknown, delay?: unknown, ...args: unknown[]) => Timeout} */
const setTimeout = (callback, delay, ...args) => new Timeout(callback, args, clamp(delay), false);
/** @type {typeof setTimeout} */
const setInterval = (callback, delay, ...args) => new Timeout(callback, args, clamp(delay), true);
/** @type {(callback: (...args: any[]) => unknown, ...args: unknown[]) => Timeout} */
const setImmediate = (callback, ...args) => new Timeout(callback, args, undefined, false);

const promisified = Symbol.for("nodejs.util.promisify.custom");
Object.defineProperty(setTimeout, promisified, { get: () => require("./timers-promises.js").setTimeout });
Object.defineProperty(setImmediate, promisified, { get: () => require("./timers-promises.js").setImmediate });

module.exports = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: clearTimeout,
};
