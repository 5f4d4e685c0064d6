// node:assert.

const { coded } = require("../errors.js");
const { inspect } = require("../print/inspect.js");
const { isObject } = require("../print/kind.js");
const { AssertionError } = require("./assertion-error.js");
const { deepEqual, looselyEqual } = require("./equal.js");
const { needFunction, wrongType } = require("./wrong-type.js");

/**
 * Returns the error for an assertion that failed.
 * @param {string} operator
 * @param {unknown} actual
 * @param {unknown} expected
 * @param {unknown} message the caller's, which may be an error to throw
 * @param {string} [fallback]
 */
function failure(operator, actual, expected, message, fallback) {
  if (message instanceof Error) return message;
  return new AssertionError({ actual, expected, operator, message: message ?? fallback, generated: !message });
}

/** @param {unknown[]} args */
function ok(...args) {
  if (args[0]) return;
  const fallback = args.length
    ? "The expression evaluated to a falsy value"
    : "No value argument passed to `assert.ok()`";
  throw failure("==", args[0], true, args[1], fallback);
}

/**
 * Makes an assertion that `test` gives `wanted` for its two arguments.
 * @param {string} operator
 * @param {(a: unknown, b: unknown) => boolean} test
 * @param {boolean} wanted
 */
const comparison =
  (operator, test, wanted) =>
  (/** @type {unknown[]} */ ...args) => {
    if (args.length < 2)
      throw coded(TypeError, "ERR_MISSING_ARGS", 'The "actual" and "expected" arguments must be specified');
    if (test(args[0], args[1]) !== wanted) throw failure(operator, args[0], args[1], args[2]);
  };

/**
 * @param {RegExp} pattern
 * @param {unknown} text
 */
const mismatch = (pattern, text, verb = "did not match") =>
  `The input ${verb} the regular expression ${inspect(pattern)}. Input:\n\n${inspect(text)}\n`;

/**
 * Makes `assert.match` or `assert.doesNotMatch`.
 * @param {string} operator
 * @param {boolean} wanted
 * @returns {(text: unknown, pattern: RegExp, message?: unknown) => void}
 */
const matching = (operator, wanted) => (text, pattern, message) => {
  if (!(pattern instanceof RegExp)) throw wrongType("regexp", "an instance of RegExp", pattern);
  if (typeof text === "string" && pattern.test(text) === wanted) return;
  const fallback =
    typeof text === "string"
      ? mismatch(pattern, text, wanted ? undefined : "was expected to not match")
      : `The "string" argument must be of type string. Received type ${typeof text} (${inspect(text)})`;
  throw failure(operator, text, pattern, message, fallback);
};

/**
 * Returns why a thrown value does not match what `assert.throws` expects, or "" if it does match. The
 * expectation may be a RegExp, a class, a validation function or an object of properties.
 * @param {any} error
 * @param {any} expected
 */
function objection(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error)) ? "" : mismatch(expected, String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return "";
    if (expected === Error || expected.prototype instanceof Error) {
      const received =
        error instanceof Error
          ? `${error.constructor.name}"\n\nError message:\n\n${error.message}`
          : `${inspect(error)}"`;
      return `The error is expected to be an instance of "${expected.name}". Received "${received}`;
    }
    const verdict = expected.call({}, error);
    if (verdict === true) return "";
    const name = expected.name ? `"${expected.name}" ` : "";
    const complaint = `The ${name}validation function is expected to return "true". Received ${inspect(verdict)}`;
    return `${complaint}\n\nCaught error:\n\n${error instanceof Error ? error : inspect(error)}`;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  if (!keys.length) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "The argument 'error' may not be an empty object");
  /** @param {string} key */
  const agrees = (key) => {
    if (!(key in error)) return false;
    if (typeof error[key] === "string" && expected[key] instanceof RegExp) return expected[key].test(error[key]);
    return deepEqual(error[key], expected[key], true);
  };
  if (isObject(error) && keys.every(agrees)) return "";
  /**
   * Picks out the keys that were compared, so that the message shows no others.
   * @param {any} from
   */
  const part = (from) =>
    isObject(from) ? Object.fromEntries(keys.filter((key) => key in from).map((key) => [key, from[key]])) : from;
  return failure("deepStrictEqual", part(error), part(expected), undefined).message;
}

/**
 * What an action threw, or undefined if it did not throw. The wrapper is needed because undefined can be thrown.
 * @typedef {{error: any} | undefined} Outcome
 */

/**
 * @param {any} action
 * @returns {Outcome}
 */
function attempt(action) {
  needFunction("fn", action);
  try {
    action();
  } catch (error) {
    return { error };
  }
}

/**
 * Waits for a promise to settle, or for the one that a function returns.
 * @param {any} action
 * @returns {Promise<Outcome>}
 */
async function settle(action) {
  const promise = typeof action === "function" ? action() : action;
  if (typeof promise?.then !== "function") {
    if (promise === action) throw wrongType("promiseFn", "of type function or an instance of Promise", action);
    throw coded(
      TypeError,
      "ERR_INVALID_RETURN_VALUE",
      `Expected instance of Promise to be returned from the "promiseFn" function but got ${inspect(promise)}.`,
    );
  }
  try {
    await promise;
  } catch (error) {
    return { error };
  }
}

/**
 * Does the work of `assert.throws` and `assert.rejects`.
 * @param {string} operator
 * @param {string} noun
 * @param {Outcome} outcome
 * @param {any} [expected]
 * @param {unknown} [message]
 */
function expectError(operator, noun, outcome, expected, message) {
  if (typeof expected === "string") {
    if (outcome && (outcome.error?.message ?? outcome.error) === expected)
      throw coded(
        TypeError,
        "ERR_AMBIGUOUS_ARGUMENT",
        `The "error/message" argument is ambiguous. The error message "${expected}" is identical to the message.`,
      );
    message = expected;
    expected = undefined;
  }
  if (!isObject(expected ?? {}))
    throw wrongType("error", "of type function or an instance of Error, RegExp, or Object", expected);
  if (!outcome) {
    const name = expected?.name ? ` (${expected.name})` : "";
    const text = `Missing expected ${noun}${name}${message ? `: ${message}` : "."}`;
    throw failure(operator, undefined, expected, text);
  }
  const reason = expected && objection(outcome.error, expected);
  if (reason) throw failure(operator, outcome.error, expected, message, reason);
}

/**
 * Does the work of `assert.doesNotThrow` and `assert.doesNotReject`.
 * @param {string} operator
 * @param {string} noun
 * @param {Outcome} outcome
 * @param {any} [expected]
 * @param {unknown} [message]
 */
function expectNone(operator, noun, outcome, expected, message) {
  if (!outcome) return;
  if (typeof expected === "string") {
    message = expected;
    expected = undefined;
  }
  const { error } = outcome;
  if (expected && objection(error, expected)) throw error;
  throw failure(
    operator,
    error,
    expected,
    `Got unwanted ${noun}${message ? `: ${message}` : "."}\nActual message: "${error?.message}"`,
  );
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
const loose = (a, b) => deepEqual(a, b, false);
/**
 * @param {unknown} a
 * @param {unknown} b
 */
const exact = (a, b) => deepEqual(a, b, true);

/** @type {Record<string, (...args: any[]) => unknown>} */
const methods = {
  equal: comparison("==", looselyEqual, true),
  notEqual: comparison("!=", looselyEqual, false),
  strictEqual: comparison("strictEqual", Object.is, true),
  notStrictEqual: comparison("notStrictEqual", Object.is, false),
  deepEqual: comparison("deepEqual", loose, true),
  notDeepEqual: comparison("notDeepEqual", loose, false),
  deepStrictEqual: comparison("deepStrictEqual", exact, true),
  notDeepStrictEqual: comparison("notDeepStrictEqual", exact, false),
  match: matching("match", true),
  doesNotMatch: matching("doesNotMatch", false),
  throws: (action, ...expectation) => expectError("throws", "exception", attempt(action), ...expectation),
  rejects: async (action, ...expectation) => expectError("rejects", "rejection", await settle(action), ...expectation),
  doesNotThrow: (action, ...expectation) => expectNone("doesNotThrow", "exception", attempt(action), ...expectation),
  doesNotReject: async (action, ...expectation) =>
    expectNone("doesNotReject", "rejection", await settle(action), ...expectation),
  fail(message) {
    throw failure("fail", undefined, undefined, message, "Failed");
  },
  ifError(value) {
    if (value === null || value === undefined) return;
    const text = typeof value.message === "string" ? value.message || value.constructor?.name : inspect(value);
    throw failure("ifError", value, null, `ifError got unwanted exception: ${text}`);
  },
};

const strict = (/** @type {unknown[]} */ ...args) => ok(...args);
const shared = { ...methods, ok, AssertionError, strict };
Object.assign(strict, shared, {
  equal: methods.strictEqual,
  notEqual: methods.notStrictEqual,
  deepEqual: methods.deepStrictEqual,
  notDeepEqual: methods.notDeepStrictEqual,
});

module.exports = Object.assign(ok, shared);
