// Argument checks and printing that the web and Node classes share.

const { coded } = require("../errors.js");

/** @typedef {(value: unknown, options?: object) => string} Inspect */

/**
 * Returns Node's error for an argument of the wrong type. Its module is loaded only when there is such an error.
 * @type {(name: string, expected: string, value: unknown) => Error}
 */
const wrongType = (name, expected, value) => require("../node/wrong-type.js").wrongType(name, expected, value);

/** @type {(name: string, expected: string, value: unknown) => Error} */
const outOfRange = (name, expected, value) =>
  coded(
    RangeError,
    "ERR_OUT_OF_RANGE",
    `The value of "${name}" is out of range. It must be ${expected}. Received ${value}`,
  );

/**
 * Returns an argument if it is a string, and otherwise throws.
 * @type {(name: string, value: unknown) => string}
 */
function string(name, value) {
  if (typeof value !== "string") throw wrongType(name, "of type string", value);
  return value;
}

/**
 * Returns an argument if it is an integer in the range, and otherwise throws.
 * @type {(name: string, value: unknown, min?: number, max?: number) => number}
 */
function integer(name, value, min = 0, max = Number.MAX_SAFE_INTEGER) {
  if (typeof value !== "number") throw wrongType(name, "of type number", value);
  if (!Number.isInteger(value)) throw outOfRange(name, "an integer", value);
  if (value < min || value > max) throw outOfRange(name, `>= ${min} and <= ${max}`, value);
  return value;
}

/**
 * Throws unless there is an argument for each of the names.
 * @type {(args: unknown[], ...names: string[]) => void}
 */
function required(args, ...names) {
  if (args.length >= names.length) return;
  const list = `"${names.join('" and "')}" argument${names.length > 1 ? "s" : ""}`;
  throw coded(TypeError, "ERR_MISSING_ARGS", `The ${list} must be specified`);
}

/** @type {(value: unknown) => value is ArrayBufferLike} */
const isArrayBuffer = (value) => value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;

/**
 * Views the memory of an ArrayBuffer or of any view of one.
 * @type {(name: string, value: unknown) => Uint8Array}
 */
function bytesOf(name, value) {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (isArrayBuffer(value)) return new Uint8Array(value);
  throw wrongType(name, "an instance of ArrayBuffer, Buffer, TypedArray, or DataView", value);
}

/** @type {(message: string, name: string) => Error} */
const domException = (message, name) => new /** @type {any} */ (globalThis).DOMException(message, name);

const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/**
 * Gives a class its string tag. If `shown` is given, an instance is printed as if it had just those properties.
 * @type {(type: Function, shown?: string[]) => void}
 */
function brand({ name, prototype }, shown) {
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  if (!shown) return;
  /** @type {(this: any, depth: number, options: object, inspect: Inspect) => string} */
  function value(depth, options, inspect) {
    if (depth < 0) return `[${name}]`;
    const fields = Object.fromEntries(shown?.map((key) => [key, this[key]]) ?? []);
    return `${this.constructor.name} ${inspect(fields, { ...options, depth })}`;
  }
  Object.defineProperty(prototype, INSPECT, { value, configurable: true, writable: true });
}

module.exports = {
  INSPECT,
  brand,
  bytesOf,
  domException,
  integer,
  isArrayBuffer,
  outOfRange,
  required,
  string,
  wrongType,
};
