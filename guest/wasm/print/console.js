// The `console` global.

const host = require("../host.js");
const P = require("../primordials.js");
const { formatList } = require("./format.js");
const { inspect } = require("./inspect.js");
const { indent } = require("./text.js");

const { floor, padStart, toFixed } = P;
const { captureStackTrace } = /** @type {any} */ (Error);

let groupIndent = "";
/** @type {Record<string, number>} */
const counts = Object.create(null);
/** @type {Record<string, number>} */
const timerStarts = Object.create(null);

/**
 * Writes a line to stdout (1) or stderr (2), indented for the open groups.
 * @param {1 | 2} stream
 * @param {string} text
 */
function print(stream, text) {
  const indented = groupIndent ? groupIndent + indent(text, groupIndent) : text;
  host.write(stream, `${indented}\n`);
}

/**
 * Formats a time as console.timeEnd does in Node.
 * @param {number} ms
 */
function duration(ms) {
  if (ms < 1000) return `${+toFixed(ms, 3)}ms`;
  if (ms < 60000) return `${toFixed(ms / 1000, 3)}s`;
  const seconds = padStart(toFixed((ms % 60000) / 1000, 3), 6, "0");
  const minutes = floor(ms / 60000);
  if (minutes < 60) return `${minutes}:${seconds} (m:ss.mmm)`;
  return `${floor(minutes / 60)}:${padStart(`${minutes % 60}`, 2, "0")}:${seconds} (h:mm:ss.mmm)`;
}

/**
 * @param {string} method
 * @param {string} label
 * @param {unknown[]} values
 */
function printTime(method, label, values) {
  if (!(label in timerStarts)) return print(2, `Warning: No such label '${label}' for console.${method}()`);
  let text = `${label}: ${duration(host.now() - timerStarts[label])}`;
  for (let i = 0; i < values.length; i++) text += ` ${formatList(undefined, [values[i]])}`;
  print(1, text);
}

/** @param {unknown[]} values */
function group(...values) {
  if (values.length) print(1, formatList(undefined, values));
  groupIndent += "  ";
}

/** @type {Record<string, (...values: any[]) => void>} */
const console = {
  log: (...values) => print(1, formatList(undefined, values)),
  info: (...values) => print(1, formatList(undefined, values)),
  debug: (...values) => print(1, formatList(undefined, values)),
  dirxml: (...values) => print(1, formatList(undefined, values)),
  warn: (...values) => print(2, formatList(undefined, values)),
  error: (...values) => print(2, formatList(undefined, values)),
  dir: (value, options) => print(1, inspect(value, { customInspect: false, ...options })),
  trace: function trace(...values) {
    const message = formatList(undefined, values);
    const holder = { name: "Trace", message, stack: "" };
    captureStackTrace(holder, trace);
    const frames = P.exec(/(?:\n {4}at .*)*$/, `\n${holder.stack}`)[0];
    print(2, `Trace${message ? `: ${message}` : ""}${frames}`);
  },
  assert(condition, ...values) {
    if (condition) return;
    if (!values.length) return print(2, "Assertion failed");
    const separator = typeof values[0] === "string" ? ": " : " ";
    print(2, `Assertion failed${separator}${formatList(undefined, values)}`);
  },
  table(data, columns) {
    if (columns !== undefined && !P.isArray(columns))
      throw require("../node/wrong-type.js").wrongType("properties", "an instance of Array", columns);
    const tabular = typeof data === "object" && data !== null;
    print(1, tabular ? require("./table.js").table(data, columns) : formatList(undefined, [data]));
  },
  group,
  groupCollapsed: group,
  groupEnd() {
    groupIndent = P.slice(groupIndent, 2);
  },
  count(label = "default") {
    counts[label] = (counts[label] ?? 0) + 1;
    print(1, `${label}: ${counts[label]}`);
  },
  countReset(label = "default") {
    if (label in counts) delete counts[label];
    else print(2, `Warning: Count for '${label}' does not exist`);
  },
  time(label = "default") {
    if (label in timerStarts) print(2, `Warning: Label '${label}' already exists for console.time()`);
    else timerStarts[label] = host.now();
  },
  timeLog: (label = "default", ...values) => printTime("timeLog", label, values),
  timeEnd(label = "default") {
    printTime("timeEnd", label, []);
    delete timerStarts[label];
  },
  // This does nothing, as in Node when the output is not a terminal.
  clear() {},
};
Object.defineProperty(console, Symbol.toStringTag, { value: "console", configurable: true });

module.exports = console;
