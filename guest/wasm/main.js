// The host's one way in. The operations are those of providers/wasm/run.go.

const host = require("./host.js");

/** @param {unknown} value */
function show(value) {
  if (typeof value === "string") return `'${value}'`;
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** @param {1 | 2} stream */
const printer =
  (stream) =>
  (/** @type {unknown[]} */ ...values) =>
    host.write(stream, `${values.map((v) => (typeof v === "string" ? v : show(v))).join(" ")}\n`);
Object.assign(globalThis, { console: { log: printer(1), info: printer(1), warn: printer(2), error: printer(2) } });

const then = Promise.prototype.then;

/** @type {(() => void) | undefined} */
let report;

/** @param {unknown} thrown */
function fail(thrown) {
  if (thrown instanceof Error) host.fail(thrown.name, thrown.message, thrown.stack ?? "");
  else host.fail("Error", show(thrown), "");
}

/** @type {((argument: any) => unknown)[]} */
const operations = [
  (thrown) => new Error(thrown.message),
  (cell) => {
    report = () => host.fail("Error", "the cell awaits a promise that nothing can settle", "");
    then.call(cell, (/** @type {{value: unknown}} */ { value }) => {
      report = () => host.succeed(value === undefined ? "" : show(value));
    });
  },
  () => report?.(),
  fail,
  () => {},
];

module.exports = (/** @type {number} */ operation, /** @type {unknown} */ argument) =>
  operations[operation]?.(argument);
