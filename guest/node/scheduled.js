// Finds and drops what a cell has scheduled: timers, immediates, workers, handles and requests.
//
// Timers and immediates are tracked through accessors on their prototypes, which also catches those
// of timers/promises and of Node's own modules. An async hook could do the same, but it would slow
// down every promise.

const nodeProcess = require("node:process");
const { clearImmediate, clearTimeout, setImmediate, setInterval, setTimeout } = require("node:timers");
const { promiseHooks } = require("node:v8");
const { terminate } = require("./interrupts.js");

const process = /** @type {typeof nodeProcess & Record<"_getActiveHandles" | "_getActiveRequests", () => any[]>} */ (
  nodeProcess
);

const { assign } = Object;

const SWEEP_MS = 5;
/** How many sweeps Node's own work, such as loading a module, gets to finish in. */
const GRACE_SWEEPS = 10;

/** @type {Set<NodeJS.Timeout>} */
const timers = new Set();
/** @type {Map<NodeJS.Immediate, Function>} */
const immediates = new Map();
/** @type {Set<import("node:worker_threads").Worker>} */
const workers = new Set();
/** @type {NodeJS.Timeout | undefined} */
let sweeper;
/**
 * Removes the hook with which `breakChains` stops promise callbacks.
 * @type {Function | undefined}
 */
let allowPromises;
/** @type {unknown} */
let lastDestroyed;

function noop() {}

/**
 * Adds one to Node's count of pending immediates. When Node resumes its queue after a termination, it
 * subtracts the same immediate twice, and it runs none while the count is zero. An immediate that is
 * queued and then unlinked is counted and never subtracted.
 */
function countAnotherImmediate() {
  const before = setImmediate(noop);
  const unlinked = setImmediate(noop).unref();
  immediates.delete(unlinked);
  const after = setImmediate(noop);
  assign(before, { _idleNext: after });
  assign(after, { _idlePrev: before });
}

/**
 * Starts to track what cells schedule.
 * @param {() => boolean} halted whether the cell's callbacks must no longer run
 * @param {Function} own the driver's immediate, which always runs
 */
function track(halted, own) {
  // Node does not export these two classes, so their prototypes are taken from instances.
  const timer = setTimeout(noop);
  const immediate = setImmediate(noop);
  clearTimeout(timer);
  clearImmediate(immediate);

  Object.defineProperty(Object.getPrototypeOf(timer), "_destroyed", {
    get() {
      return !timers.has(this);
    },
    set(destroyed) {
      if (destroyed) timers.delete(this);
      else timers.add(this);
    },
  });
  Object.defineProperties(Object.getPrototypeOf(immediate), {
    _onImmediate: {
      get() {
        const callback = immediates.get(this) ?? null;
        return callback && callback !== own && halted() ? noop : callback;
      },
      set(callback) {
        if (callback) immediates.set(this, callback);
        else immediates.delete(this);
      },
    },
    // After a termination Node resumes its queue at the same immediate, and fails if that is destroyed.
    _destroyed: {
      get() {
        return !immediates.has(this);
      },
      set(destroyed) {
        if (!destroyed) return;
        if (this === lastDestroyed) countAnotherImmediate();
        lastDestroyed = this;
      },
    },
  });
  process.on("worker", (worker) => workers.add(worker));
}

/** Drops timers and workers, even those that do not keep the event loop alive. */
function dropBackground() {
  for (const timer of timers) {
    if (timer !== sweeper) clearTimeout(timer);
  }
  for (const worker of workers) {
    worker.removeAllListeners("message");
    void worker.terminate();
  }
  workers.clear();
}

/**
 * Drops all that is scheduled now, and closes every open handle.
 * @param {Function} own the driver's immediate, which is spared
 */
function sweep(own) {
  dropBackground();
  // Clearing an immediate is unsafe while Node is part of the way through its queue, so each gets an
  // empty callback instead.
  for (const [immediate, callback] of immediates) {
    if (callback !== own) immediates.set(immediate.unref(), noop);
  }
  for (const handle of process._getActiveHandles()) {
    handle.removeAllListeners?.().on("error", noop);
    if (handle.kill) handle.kill("SIGKILL");
    else if (handle.destroy) handle.destroy();
    else if (handle.close) handle.close();
    else handle.unref?.();
  }
}

/** Breaks chains of requests, such as a loop that awaits a file, which no sweep can cancel. */
function breakChains() {
  for (const request of process._getActiveRequests()) {
    if (request.oncomplete) request.oncomplete = noop;
  }
  allowPromises ??= promiseHooks.onBefore(terminate);
}

/**
 * Drops everything, and goes on doing so until `reset`, since requests in flight still call back.
 * @param {Function} own the driver's immediate
 */
function dropAll(own) {
  let sweeps = 0;
  sweeper ??= setInterval(() => {
    sweep(own);
    sweeps++;
    if (sweeps >= GRACE_SWEEPS) breakChains();
  }, SWEEP_MS).unref();
  sweep(own);
}

/** Leaves nothing of a drained cell to run in the next. */
function reset() {
  allowPromises?.();
  allowPromises = undefined;
  sweeper = undefined;
  dropBackground();
}

module.exports = { track, dropAll, reset };
