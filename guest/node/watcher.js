// The thread that waits for interrupts, since the main thread may be stuck in a cell.
//
// It first asks the main thread to stop the cell. Only if that thread does not acknowledge does it
// terminate the running JavaScript through the inspector.

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { parentPort, workerData } = require("node:worker_threads");
const { PHASE, ACKS, TERMINATING, JOB, IDLE, RUNNING, INTERRUPTED } = require("./phase.js");

/** The descriptor on which the supervisor writes one byte for each interrupt. */
const INTERRUPTS = 4;
const ACK_TIMEOUT_MS = 20;

/** @type {Int32Array} */
const shared = workerData;
const interrupted = () => Atomics.load(shared, PHASE) === INTERRUPTED;
const notifyMain = () => parentPort?.postMessage(null);

/**
 * Sends an inspector command to the main thread. It resolves once that thread has handled the command,
 * which it does only when it runs JavaScript or polls its event loop.
 * @param {string} command
 */
async function commandMain(command) {
  const session = new Session();
  session.connectToMainThread();
  await new Promise((resolve) => {
    session.post(command, resolve);
    notifyMain();
  });
  session.disconnect();
}

/**
 * Stops the running cell, if the latest interrupt names it.
 * @param {Buffer} jobs the low byte of each interrupted job's ID
 */
async function interrupt(jobs) {
  if (jobs.at(-1) !== Atomics.load(shared, JOB)) return;
  if (Atomics.compareExchange(shared, PHASE, RUNNING, INTERRUPTED) !== RUNNING) return;
  while (interrupted()) {
    const acks = Atomics.load(shared, ACKS);
    const silent = () => interrupted() && Atomics.load(shared, ACKS) === acks;
    notifyMain();
    Atomics.wait(shared, PHASE, INTERRUPTED, ACK_TIMEOUT_MS);
    if (!silent()) continue;
    // The main thread may only be collecting garbage on its way to 'beforeExit', where a termination
    // would end the process. A harmless command waits until it runs again.
    await commandMain("Runtime.getIsolateId");
    Atomics.wait(shared, PHASE, INTERRUPTED, ACK_TIMEOUT_MS);
    // The flag is set before the check, so an acknowledgement either comes in time or sees the flag.
    Atomics.store(shared, TERMINATING, 1);
    if (silent()) await commandMain("Runtime.terminateExecution");
    Atomics.store(shared, TERMINATING, 0);
  }
  Atomics.store(shared, PHASE, IDLE);
}

new Socket({ fd: INTERRUPTS, readable: true, writable: false }).on("data", interrupt);
notifyMain(); // The first message says that the watcher is listening.
