// The main thread's side of stopping a cell. watcher.js is the other side, and the two share the
// memory that phase.js lays out. None of this costs a system call until a cell is stopped.

const { Session } = require("node:inspector");
const { Worker } = require("node:worker_threads");
const { PHASE, ACKS, TERMINATING, JOB, IDLE, RUNNING, INTERRUPTED, DRAINED } = require("./phase.js");

const { add, compareExchange, load, notify, store } = Atomics;
const shared = new Int32Array(new SharedArrayBuffer(16));
/** @type {Session | undefined} */
let session;

/**
 * Starts the watcher, and resolves once it listens.
 * @param {() => void} stop called, perhaps many times, while a cell is being interrupted
 * @returns {Promise<void>}
 */
function watch(stop) {
  const watcher = new Worker(`${__dirname}/watcher.js`, { workerData: shared });
  return new Promise((resolve) => {
    watcher.on("message", () => {
      if (interrupted()) stop();
    });
    watcher.once("message", () => {
      watcher.unref();
      resolve();
    });
  });
}

function interrupted() {
  return load(shared, PHASE) >= INTERRUPTED;
}

/** Tells the watcher that this thread is not stuck. Returns false if it is too late to prevent a termination. */
function acknowledge() {
  add(shared, ACKS, 1);
  return load(shared, TERMINATING) === 0;
}

/**
 * Lets the watcher interrupt this job.
 * @param {number} job
 */
function allow(job) {
  store(shared, JOB, job & 0xff);
  store(shared, PHASE, RUNNING);
}

/** Stops accepting interrupts. While one could still take effect, it returns false and must be called again. */
function forbid() {
  session?.disconnect();
  session = undefined;
  if (compareExchange(shared, PHASE, RUNNING, IDLE) < INTERRUPTED) return true;
  compareExchange(shared, PHASE, INTERRUPTED, DRAINED);
  notify(shared, PHASE);
  return false;
}

/**
 * Unwinds to the event loop, past every catch and finally.
 * @returns {never}
 */
function terminate() {
  if (!session) {
    session = new Session();
    session.connect();
  }
  session.post("Runtime.terminateExecution");
  for (;;); // V8 acts on the termination in the loop's first iteration.
}

module.exports = { watch, interrupted, acknowledge, allow, forbid, terminate };
