// The main thread's side of stopping a cell. None of it costs a system call until a cell is stopped.

const { Session } = require("node:inspector");
const { Worker } = require("node:worker_threads");
const { PHASE, ANSWERS, TERMINATING, JOB, IDLE, RUNNING, INTERRUPTED, DRAINED } = require("./phase.js");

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
    watcher.on("message", () => interrupted() && stop());
    watcher.once("message", () => {
      watcher.unref();
      resolve();
    });
  });
}

function interrupted() {
  return load(shared, PHASE) >= INTERRUPTED;
}

/** Tells the watcher that this thread is not stuck. It is false if that came too late to prevent a termination. */
function answer() {
  add(shared, ANSWERS, 1);
  return load(shared, TERMINATING) === 0;
}

/** @param {number} job */
function allow(job) {
  store(shared, JOB, job & 0xff);
  store(shared, PHASE, RUNNING);
}

/** Ends the time for interrupts. It is false, and must be called again, while one could still land. */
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
  for (;;); // V8 notices at the first turn.
}

module.exports = { watch, interrupted, answer, allow, forbid, terminate };
