// Node's error for an argument of the wrong type.

const { coded } = require("../errors.js");
const { inspect } = require("../print/inspect.js");

/**
 * Describes a value as Node does after "Received".
 * @param {any} value
 */
function described(value) {
  if (value === null || value === undefined) return `${value}`;
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") return `an instance of ${value.constructor?.name ?? "Object"}`;
  const shown = typeof value === "string" && value.length > 28 ? `${value.slice(0, 25)}...` : value;
  return `type ${typeof value} (${inspect(shown)})`;
}

/**
 * @param {string} name
 * @param {string} expected what follows "must be"
 * @param {unknown} value
 */
const wrongType = (name, expected, value) =>
  coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${expected}. Received ${described(value)}`);

/**
 * @param {string} name
 * @param {unknown} value
 */
function needFunction(name, value) {
  if (typeof value !== "function") throw wrongType(name, "of type function", value);
}

module.exports = { needFunction, wrongType };
