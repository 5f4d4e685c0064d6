// Finds and drops what a cell has scheduled.
//
// Timers are seen through accessors on their prototypes. That catches those of timers/promises and
// of Node's own modules too, where an async hook would slow down every promise.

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
const PATIENT_SWEEPS = 10;

/** @type {Set<NodeJS.Timeout>} */
const timers = new Set();
/** @type {Map<NodeJS.Immediate, Function>} */
const immediates = new Map();
/** @type {Set<import("node:worker_threads").Worker>} */
const workers = new Set();
/** @type {NodeJS.Timeout | undefined} */
let sweeper;
/** @type {Function | undefined} */
let allowPromises;
/** @type {unknown} */
let lastDestroyed;

function nothing() {}

/**
 * Node counts an immediate off twice if it resumes at it, and runs none while its count is zero.
 * One that is queued and then unlinked restores the count.
 */
function countAnotherImmediate() {
  const before = setImmediate(nothing);
  immediates.delete(setImmediate(nothing).unref());
  const after = setImmediate(nothing);
  assign(before, { _idleNext: after });
  assign(after, { _idlePrev: before });
}

/**
 * @param {() => boolean} halted whether the cell's callbacks must no longer run
 * @param {Function} own the driver's immediate, which always runs
 */
function track(halted, own) {
  const timer = setTimeout(nothing);
  const immediate = setImmediate(nothing);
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
        return callback && callback !== own && halted() ? nothing : callback;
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
  for (const timer of timers) if (timer !== sweeper) clearTimeout(timer);
  for (const worker of workers) void worker.removeAllListeners("message").terminate();
  workers.clear();
}

/** @param {Function} own */
function sweep(own) {
  dropBackground();
  // Clearing an immediate is unsafe while Node is part of the way through its queue.
  for (const [immediate, callback] of immediates) if (callback !== own) immediates.set(immediate.unref(), nothing);
  for (const handle of process._getActiveHandles()) {
    handle.removeAllListeners?.().on("error", nothing);
    if (handle.kill) handle.kill("SIGKILL");
    else if (handle.destroy) handle.destroy();
    else if (handle.close) handle.close();
    else handle.unref?.();
  }
}

/** Breaks chains of requests, such as a loop that awaits a file, which no sweep can cancel. */
function breakChains() {
  for (const request of process._getActiveRequests()) if (request.oncomplete) request.oncomplete = nothing;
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
    if (++sweeps >= PATIENT_SWEEPS) breakChains();
  }, SWEEP_MS).unref();
  sweep(own);
}

/** Leaves nothing of a drained cell to run in the next. */
function reset() {
  allowPromises?.();
  sweeper = allowPromises = undefined;
  dropBackground();
}

module.exports = { track, dropAll, reset };
