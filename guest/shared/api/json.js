// JSON in which a 64-bit integer stays exact. One that a number cannot hold is a BigInt.

const { BigInt, JSON, Number } = require("./builtins.js");

const INTEGER = /^-?\d+$/;

/** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
function reviveInteger(_, value, { source = "" } = {}) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && INTEGER.test(source);
  return isRounded ? BigInt(source) : value;
}

/** @type {(key: string, value: unknown) => unknown} */
const rawInteger = (_, value) => (typeof value === "bigint" ? /** @type {any} */ (JSON).rawJSON(`${value}`) : value);

/**
 * A reviver makes parsing several times slower, so it is used only on text that may need it.
 * @param {string} text
 * @param {import("./answer.js").Platform} platform
 * @returns {unknown}
 */
function parseExact(text, platform) {
  return platform.hasLongNumber(text) ? JSON.parse(text, reviveInteger) : JSON.parse(text);
}

/**
 * @param {unknown} value
 * @returns {string | undefined}
 */
function stringifyExact(value) {
  try {
    return JSON.stringify(value);
  } catch {
    // It may have met a BigInt. Any other fault comes up again.
    return JSON.stringify(value, rawInteger);
  }
}

module.exports = { parseExact, stringifyExact };
