// The error of node:assert, and the messages that it makes from two values.

const { inspect } = require("../print/inspect.js");
const { isObject } = require("../print/kind.js");
const { wrongType } = require("./wrong-type.js");

/**
 * Prints a value with one entry to a line, in a fixed order, so that two values can be compared line by line.
 * @param {unknown} value
 */
const spread = (value) =>
  inspect(value, { compact: false, depth: 1000, maxArrayLength: null, sorted: true, getters: true });

/** How far to look for the line at which two texts agree again. */
const MAX_LOOKAHEAD = 30;
const MAX_LINES = 100;

/** @param {string[]} lines */
const clipped = (lines) => (lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES), "..."] : lines).join("\n");

/**
 * Returns how many lines of `a`, from index i, and of `b`, from index j, come before the nearest line that they
 * share.
 * @param {string[]} a
 * @param {number} i
 * @param {string[]} b
 * @param {number} j
 */
function gap(a, i, b, j) {
  for (let sum = 0; sum <= MAX_LOOKAHEAD; sum++) {
    for (let n = sum; n >= 0; n--) {
      if (a[i + n] === b[j + sum - n]) return [n, sum - n];
    }
  }
  return [1, 1];
}

/**
 * Returns a diff of two lists of lines, with "+" for those only in `a` and "-" for those only in `b`.
 * @param {string[]} a
 * @param {string[]} b
 */
function difference(a, b) {
  const lines = [];
  let i = 0;
  let j = 0;
  while ((i < a.length || j < b.length) && lines.length <= MAX_LINES) {
    const common = [];
    while (i < a.length && a[i] === b[j]) {
      common.push(`  ${a[i]}`);
      i++;
      j++;
    }
    if (common.length > 10) common.splice(4, common.length - 8, "...");
    const [extra, missing] = gap(a, i, b, j);
    lines.push(...common, ...a.slice(i, i + extra).map((line) => `+ ${line}`));
    lines.push(...b.slice(j, j + missing).map((line) => `- ${line}`));
    i += extra;
    j += missing;
  }
  return clipped(lines);
}

/**
 * Returns the message for a failed assertion that was given none.
 * @param {unknown} actual
 * @param {unknown} expected
 * @param {string} operator
 */
function describe(actual, expected, operator) {
  const a = spread(actual).split("\n");
  const b = spread(expected).split("\n");
  switch (operator) {
    case "strictEqual":
    case "deepStrictEqual": {
      if (a.join() === b.join()) return `Values have same structure but are not reference-equal:\n\n${clipped(a)}\n`;
      let heading = `Expected values to be strictly ${operator === "strictEqual" ? "equal" : "deep-equal"}:`;
      if (operator === "strictEqual" && isObject(actual) && isObject(expected))
        heading = 'Expected "actual" to be reference-equal to "expected":';
      const arePrimitives = !isObject(actual) && !isObject(expected);
      const areShort = a.length + b.length === 2 && a[0].length + b[0].length <= 12;
      if (arePrimitives && areShort) return `${heading}\n\n${a[0]} !== ${b[0]}\n`;
      return `${heading}\n+ actual - expected\n\n${difference(a, b)}`;
    }
    case "notStrictEqual":
    case "notDeepStrictEqual": {
      let relation = "not to be strictly deep-equal to";
      if (operator === "notStrictEqual")
        relation = isObject(actual) ? 'not to be reference-equal to "expected"' : "to be strictly unequal to";
      const before = a[0].length > 5 || a.length > 1 ? "\n\n" : " ";
      const after = a.length > 1 ? "\n" : "";
      return `Expected "actual" ${relation}:${before}${clipped(a)}${after}`;
    }
    case "deepEqual":
      return `Expected values to be loosely deep-equal:\n\n${clipped(a)}\n\nshould loosely deep-equal\n\n${clipped(b)}`;
    case "notDeepEqual":
      return `Expected "actual" not to be loosely deep-equal to:\n\n${clipped(b)}`;
  }
  return `${clipped(a)} ${operator} ${clipped(b)}`;
}

class AssertionError extends Error {
  /** @param {{actual?: unknown, expected?: unknown, operator: string, message?: unknown, generated?: boolean}} options */
  constructor(options) {
    if (!isObject(options)) throw wrongType("options", "of type object", options);
    const { actual, expected, operator, message } = options;
    super(String(message ?? describe(actual, expected, operator)));
    this.generatedMessage = options.generated ?? !message;
    this.code = "ERR_ASSERTION";
    this.actual = actual;
    this.expected = expected;
    this.operator = operator;
    this.stack = this.stack?.replace(/^\w+/, "$& [ERR_ASSERTION]");
  }

  toString() {
    return `${this.name} [${this.code}]: ${this.message}`;
  }
}
Object.defineProperty(AssertionError.prototype, "name", {
  value: "AssertionError",
  writable: true,
  configurable: true,
});

module.exports = { AssertionError };
