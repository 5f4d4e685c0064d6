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

async function terminateMain() {
  const session = new Session();
  session.connectToMainThread();
  await new Promise((resolve) => {
    session.post("Runtime.terminateExecution", resolve);
    // The answer comes only once there has been some JavaScript to terminate.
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
    callMain();
    Atomics.wait(shared, PHASE, INTERRUPTED, PATIENCE_MS);
    // Set before the check, so that an answer either comes in time or sees the flag.
    Atomics.store(shared, TERMINATING, 1);
    if (interrupted() && Atomics.load(shared, ANSWERS) === answers) await terminateMain();
    Atomics.store(shared, TERMINATING, 0);
  }
  Atomics.store(shared, PHASE, IDLE);
}

new Socket({ fd: INTERRUPTS, readable: true, writable: false }).on("data", interrupt);
callMain();
