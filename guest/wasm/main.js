// The host's one way in. The operations are those of providers/wasm/run.go.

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
const { assign } = Object;

/** @type {{settled: boolean, value: unknown} | undefined} */
let current;

/** @param {unknown} thrown */
function fail(thrown) {
  const { name, message, stack } = describeFailure(thrown, inspect, hint);
  host.fail(name, message, stack);
}

/** @param {(cell: typeof runtime) => Promise<unknown>} cell */
async function start(cell) {
  const mine = { settled: false, value: /** @type {unknown} */ (undefined) };
  current = mine;
  // A rejection goes unhandled, which the host reports like any other.
  mine.value = await cell(runtime);
  mine.settled = true;
}

/** @type {(() => Promise<unknown>) | undefined} What a trial does once its controller's cell has ended. */
let episode;

/** @type {(cell: Parameters<typeof start>[0], names: string[], actions: number) => void} */
function play(cell, names, actions) {
  const serve = require("./trial.js");
  episode = () => serve(names, actions);
  void start(cell);
}

function step() {
  const wait = loop.step(status.calls?.waiting ?? false);
  if (wait >= 0) return wait;
  if (!current?.settled) host.fail("Error", "The cell awaits a promise that nothing is left to settle", "");
  else if (episode && !status.exitCode) {
    void start(episode);
    episode = undefined;
  } else host.succeed(current.value === undefined ? "" : inspect(current.value), +(status.exitCode ?? 0));
  return 0;
}

/** @type {(id: number, head: string, body: string | Uint8Array) => void} */
const deliver = (id, head, body) => void status.calls?.deliver(id, head, body);

/** @param {{type?: string, message: string, properties?: object}} thrown */
function makeError({ type, message, properties }) {
  return assign(new (errorClasses[type ?? ""] ?? errorClasses.Error ?? Error)(message), properties);
}

/** @param {() => void} forgetUnfinishedModules */
module.exports = (forgetUnfinishedModules) => {
  function reset() {
    current = status.exitCode = undefined;
    loop.reset();
    status.calls?.drop();
    finish();
    forgetUnfinishedModules();
  }
  /** @type {((a: any, b: any, c: any) => unknown)[]} */
  const operations = [makeError, (cell) => void start(cell), step, fail, reset, deliver, play];
  /** @type {(operation: number, a: unknown, b: unknown, c: unknown) => unknown} */
  const enter = (operation, a, b, c) => operations[operation]?.(a, b, c);
  return enter;
};
