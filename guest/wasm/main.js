// The entry function, which is the host's only way into the guest. Its first argument is the number of an
// operation. providers/wasm/cellrun.go has the same numbers.

const host = require("./host.js");
const { prepareStackTrace } = require("./errors.js");
const { cellRuntime, describeFailure, finish } = require("../shared/cell.js");
const { inspect } = require("./print/inspect.js");
const loop = require("./loop.js");
const status = require("./status.js");
const { hint } = require("./globals.js");

Object.assign(Error, { prepareStackTrace });

const runtime = cellRuntime(async (specifier) => require("./modules.js").importModule(specifier));
/** @type {Record<string, ErrorConstructor | undefined>} */
const errorClasses = { Error, RangeError, SyntaxError, TypeError, URIError };
const { assign, is } = Object;

/**
 * The cell in progress, with its value or what it threw once its promise has settled.
 * @type {{settled: boolean, value: unknown, threw?: true} | undefined}
 */
let current;

/**
 * Ends the cell with what it threw, unless that came from a callback and a listener handles it.
 * @param {unknown} thrown
 * @param {boolean} [isRejection]
 */
function fail(thrown, isRejection) {
  const isCellsOwn = !current || (current.threw && is(current.value, thrown));
  try {
    const event = isRejection ? "unhandledRejection" : "uncaughtException";
    if (!isCellsOwn && status.offerUncaught?.(event, thrown)) return;
  } catch (fromListener) {
    thrown = fromListener;
  }
  const { name, message, stack } = describeFailure(thrown, inspect, hint);
  host.fail(name, message, stack);
}

/**
 * Calls the function that a cell's script evaluated to.
 * @param {(cell: typeof runtime) => Promise<unknown>} cell
 */
async function start(cell) {
  /** @type {NonNullable<typeof current>} */
  const state = { settled: false, value: undefined };
  current = state;
  try {
    state.value = await cell(runtime);
  } catch (thrown) {
    state.threw = true;
    state.value = thrown;
    throw thrown; // The rejection goes unhandled, and the host reports it like any other.
  }
  state.settled = true;
}

/** @type {(() => Promise<unknown>) | undefined} What a trial does once its controller's cell has ended. */
let episode;

/**
 * Starts a trial's controller. When its cell has ended, `step` starts the episode.
 * @type {(cell: Parameters<typeof start>[0], names: string[], actions: number) => void}
 */
function play(cell, names, actions) {
  const serve = require("./trial.js");
  episode = () => serve(names, actions);
  void start(cell);
}

/** Runs one task, or ends the cell if nothing keeps it open. Returns the milliseconds that the host should wait. */
function step() {
  const wait = loop.step(status.calls?.waiting ?? false);
  if (wait >= 0) return wait;
  if (!current?.settled) {
    host.fail("Error", "The cell awaits a promise that nothing is left to settle", "");
  } else if (episode && !status.exitCode) {
    void start(episode);
    episode = undefined;
  } else {
    const value = current.value === undefined ? "" : inspect(current.value);
    host.succeed(value, +(status.exitCode ?? 0));
  }
  return 0;
}

/** @type {(id: number, header: string, body: string | Uint8Array) => void} */
const deliver = (id, header, body) => void status.calls?.deliver(id, header, body);

/** The first release lacks this operation, and its client rounds large integers. */
const keepsIntegers = () => 1;

/**
 * Makes the error that a host function asked to throw.
 * @param {{type?: string, message: string, properties?: object}} thrown
 */
function makeError({ type, message, properties }) {
  const ErrorClass = errorClasses[type ?? ""] ?? errorClasses.Error ?? Error;
  return assign(new ErrorClass(message), properties);
}

/** @param {() => void} forgetUnfinishedModules */
module.exports = (forgetUnfinishedModules) => {
  /** Runs after every cell, however it ended, so that nothing of it carries on into the next. */
  function reset() {
    current = undefined;
    status.exitCode = undefined;
    loop.reset();
    status.calls?.drop();
    for (const name in status.cleanUps) status.cleanUps[name]?.();
    finish();
    forgetUnfinishedModules();
  }
  /**
   * An operation's number is its index here.
   * @type {((a: any, b: any, c: any) => unknown)[]}
   */
  const operations = [makeError, (cell) => void start(cell), step, fail, reset, deliver, play, keepsIntegers];
  /** @type {(operation: number, a: unknown, b: unknown, c: unknown) => unknown} */
  const enter = (operation, a, b, c) => operations[operation]?.(a, b, c);
  return enter;
};
