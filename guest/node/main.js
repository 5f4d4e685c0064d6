// The Node driver: runs the supervisor's cells one at a time, each until the event loop has drained.

const process = require("node:process");
const { setImmediate } = require("node:timers");
const { inspect } = require("node:util");
const { finish } = require("../shared/cell.js");
const api = require("./api.js");
const { send, receive, clip } = require("./channel.js");
const { installStackTraces, describe, plainError } = require("./errors.js");
const interrupts = require("./interrupts.js");
const { installStreams, displayFor } = require("./output.js");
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
let drained = false;
let warm = false;

const halted = () => call?.outcome !== undefined || interrupts.interrupted();
const exitCode = () => +(process.exitCode ?? 0);

/** @param {Outcome} outcome counts only if it is the call's first */
function halt(outcome) {
  if (call) call.outcome ??= outcome;
  scheduled.dropAll(advance);
}

function stop() {
  halt({ error: plainError("The cell was interrupted") });
  // A termination that lands in 'beforeExit' ends the process, so the loop must not drain before it.
  if (!interrupts.answer()) setImmediate(advance);
}

/** @param {unknown} thrown */
function fail(thrown) {
  if (!halted()) halt({ error: describe(thrown) });
}

/** @param {import("./channel.js").Job} job */
async function start(job) {
  /** @type {Call} */
  const mine = { id: job.id, display: displayFor(job) };
  call = mine;
  interrupts.allow(job.id);
  try {
    mine.result = { value: await (job.observation ? trial.serve(job.observation) : evaluate(job)) };
  } catch (thrown) {
    if (call === mine) fail(thrown);
  }
  if (interrupts.interrupted()) stop();
}

/**
 * @param {Call} call one that drained by itself
 * @returns {Outcome}
 */
function conclude({ result }) {
  if (!result) return { error: plainError("The cell awaits a promise that nothing is left to settle") };
  try {
    return { value: result.value === undefined ? "" : clip(inspect(result.value), MAX_VALUE), exitCode: exitCode() };
  } catch (thrown) {
    return { error: describe(thrown) };
  }
}

/** Reports the drained call, waits for the next, and starts it. */
function advance() {
  if (interrupts.interrupted()) stop();
  // This also runs to wait for a termination, and Node runs it again if it was terminated.
  if (!drained) return;
  drained = false;
  if (!call) return void start(WARM_UP);
  call.outcome ??= conclude(call);
  if (!interrupts.forbid()) return;

  scheduled.reset();
  api.reset();
  finish();
  for (const event of CELL_EVENTS) process.removeAllListeners(event);
  process.exitCode = undefined;
  send(warm ? { type: "done", id: call.id, exitCode: 0, ...call.outcome } : { type: "ready" });
  warm = true;
  void start(receive() ?? exit(0));
}

/** Takes over the ways in which a process ends. A cell could remove mere listeners. */
function installEndings() {
  const emit = /** @type {(event: string, ...details: unknown[]) => boolean} */ (process.emit.bind(process));
  Object.assign(process, {
    /** @type {typeof emit} */
    emit(event, ...details) {
      switch (event) {
        case "beforeExit":
          // A termination in here would end the process, so the work is done in an immediate.
          interrupts.answer();
          drained = true;
          setImmediate(advance);
          return true;
        case "uncaughtException":
        case "unhandledRejection":
          if (!halted() && !emit(event, ...details)) fail(details[0]);
          return true;
        case "rejectionHandled":
          return emit(event, ...details) || true;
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
  installEndings();
  scheduled.track(halted, advance);
});
