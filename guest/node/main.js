// The Node driver: runs the supervisor's cells one at a time, each until the event loop has drained.
//
// Node emits 'beforeExit' when the loop has nothing left to do. The driver takes that event over, and
// `advance` then reports the cell and blocks until the next job. A cell that fails, exits or is
// interrupted is halted: its output is muted and its scheduled work is dropped, so that the loop drains.

const process = require("node:process");
const { setImmediate } = require("node:timers");
const { inspect } = require("node:util");
const { finish } = require("../shared/cell.js");
const api = require("./api.js");
const { send, receive, clip } = require("./channel.js");
const { installStackTraces, describe, plainError } = require("./errors.js");
const interrupts = require("./interrupts.js");
const modules = require("./modules.js");
const { installStreams, restoreStreams, displayFor } = require("./output.js");
const scheduled = require("./scheduled.js");
const { installGlobals, evaluate } = require("./scope.js");
const trial = require("./trial.js");

/**
 * @typedef {{value?: string, exitCode?: number, exited?: true, error?: ReturnType<typeof describe>}} Outcome
 * @typedef {object} Call
 * @property {number} id
 * @property {ReturnType<typeof displayFor>} display
 * @property {{value: unknown}} [result] what the cell's promise gave
 * @property {Outcome} [outcome] once this is known, the cell is muted and its work is dropped
 */

const MAX_VALUE = 2 << 20;
/** Listeners that would otherwise decide how a later cell ends. */
const CELL_EVENTS = ["beforeExit", "exit", "uncaughtException", "unhandledRejection"];
/** Runs before the driver says that it is ready, so that the first real cell finds the code compiled. */
const WARM_UP = {
  id: -1,
  filename: "warm-up",
  source: "(async (cell) => { cell.declare([], [], [], []); console.log(new Error()); return [{ a: 1 }, 'b'] })",
  maxDisplays: 0,
  maxDisplayBytes: 0,
};

const { exit } = process;
/** @type {Call | undefined} */
let call;
/** Whether the event loop has drained since `advance` last handled that. */
let drained = false;
/** Whether the warm-up has finished. */
let warm = false;

const halted = () => call?.outcome !== undefined || interrupts.interrupted();
const exitCode = () => +(process.exitCode ?? 0);

/** @param {Outcome} outcome counts only if it is the call's first */
function halt(outcome) {
  if (call) call.outcome ??= outcome;
  scheduled.dropAll(advance);
}

/** Halts the cell because it was interrupted. */
function stop() {
  halt({ error: plainError("The cell was interrupted") });
  // A termination that lands in 'beforeExit' ends the process, so the loop must not drain before it.
  if (!interrupts.acknowledge()) setImmediate(advance);
}

/** @param {unknown} thrown */
function fail(thrown) {
  if (!halted()) halt({ error: describe(thrown) });
}

/** @param {import("./channel.js").Job} job */
async function start(job) {
  /** @type {Call} */
  const started = { id: job.id, display: displayFor(job) };
  call = started;
  interrupts.allow(job.id);
  try {
    const value = await (job.observation ? trial.serve(job.observation) : evaluate(job));
    started.result = { value };
  } catch (thrown) {
    if (call === started) fail(thrown);
  }
  if (interrupts.interrupted()) stop();
}

/**
 * @param {Call} call one that drained by itself
 * @returns {Outcome}
 */
function outcomeOf({ result }) {
  if (!result) return { error: plainError("The cell awaits a promise that nothing is left to settle") };
  try {
    const value = result.value === undefined ? "" : clip(inspect(result.value), MAX_VALUE);
    return { value, exitCode: exitCode() };
  } catch (thrown) {
    return { error: describe(thrown) };
  }
}

/** Reports the drained call, waits for the next, and starts it. */
function advance() {
  if (interrupts.interrupted()) stop();
  // This function is also scheduled only to keep the loop alive until a termination arrives, and Node
  // runs it again if it was itself terminated. In both cases the loop has not drained.
  if (!drained) return;
  drained = false;
  if (!call) {
    void start(WARM_UP);
    return;
  }
  call.outcome ??= outcomeOf(call);
  if (!interrupts.forbid()) return;

  // The supervisor then reports that the variables are gone, which is better than a package that never loads.
  if (!modules.forgetUnfinished()) exit(1);
  scheduled.reset();
  restoreStreams();
  api.reset();
  finish();
  for (const event of CELL_EVENTS) process.removeAllListeners(event);
  process.exitCode = undefined;
  send(warm ? { type: "done", id: call.id, exitCode: 0, ...call.outcome } : { type: "ready" });
  warm = true;
  const job = receive() ?? exit(0);
  void start(job);
}

/**
 * Makes each way in which a process ends, end only the cell. It replaces `process.emit`, because a
 * cell could remove listeners.
 */
function interceptExits() {
  const emit = /** @type {(event: string, ...details: unknown[]) => boolean} */ (process.emit.bind(process));
  Object.assign(process, {
    /** @type {typeof emit} */
    emit(event, ...details) {
      switch (event) {
        case "beforeExit":
          // A termination in here would end the process, so the work is done in an immediate.
          interrupts.acknowledge();
          drained = true;
          setImmediate(advance);
          return true;
        case "uncaughtException":
        case "unhandledRejection":
          if (!halted() && !emit(event, ...details)) fail(details[0]);
          return true;
        case "rejectionHandled":
          // Saying that the event was handled keeps Node from printing a warning.
          emit(event, ...details);
          return true;
        default:
          return emit(event, ...details);
      }
    },
    /** @type {typeof exit} */
    exit(code) {
      if (code !== undefined && code !== null) process.exitCode = code;
      halt({ exitCode: exitCode(), exited: true });
      return interrupts.terminate();
    },
  });
}

installStreams(() => !warm || halted());
void interrupts.watch(stop).then(() => {
  installStackTraces();
  installGlobals(function display(data, mimeType) {
    if (!halted()) call?.display(data, mimeType);
  });
  api.install(halted);
  interceptExits();
  scheduled.track(halted, advance);
});
