// The thread that waits for interrupts, since the main thread may be stuck in a cell.

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { parentPort, workerData } = require("node:worker_threads");
const { PHASE, ANSWERS, TERMINATING, JOB, IDLE, RUNNING, INTERRUPTED } = require("./phase.js");

const INTERRUPTS = 4;
const PATIENCE_MS = 20;

/** @type {Int32Array} */
const shared = workerData;
const interrupted = () => Atomics.load(shared, PHASE) === INTERRUPTED;
const callMain = () => parentPort?.postMessage(null);

/**
 * Resolves once the main thread has obeyed, which it does only when it runs JavaScript or polls.
 * @param {string} command
 */
async function tellMain(command) {
  const session = new Session();
  session.connectToMainThread();
  await new Promise((resolve) => {
    session.post(command, resolve);
    callMain();
  });
  session.disconnect();
}

/** @param {Buffer} jobs */
async function interrupt(jobs) {
  if (jobs.at(-1) !== Atomics.load(shared, JOB)) return;
  if (Atomics.compareExchange(shared, PHASE, RUNNING, INTERRUPTED) !== RUNNING) return;
  while (interrupted()) {
    const answers = Atomics.load(shared, ANSWERS);
    const silent = () => interrupted() && Atomics.load(shared, ANSWERS) === answers;
    callMain();
    Atomics.wait(shared, PHASE, INTERRUPTED, PATIENCE_MS);
    if (!silent()) continue;
    // It may only be collecting garbage on its way to 'beforeExit', where a termination would end the process.
    await tellMain("Runtime.getIsolateId");
    Atomics.wait(shared, PHASE, INTERRUPTED, PATIENCE_MS);
    // Set before the check, so that an answer either comes in time or sees the flag.
    Atomics.store(shared, TERMINATING, 1);
    if (silent()) await tellMain("Runtime.terminateExecution");
    Atomics.store(shared, TERMINATING, 0);
  }
  Atomics.store(shared, PHASE, IDLE);
}

new Socket({ fd: INTERRUPTS, readable: true, writable: false }).on("data", interrupt);
callMain();
