// node:util.

const { coded } = require("../errors.js");
const { format, formatWithOptions } = require("../print/format.js");
const { inspect } = require("../print/inspect.js");
const { uncolored } = require("../print/text.js");
const { needFunction, wrongType } = require("./wrong-type.js");

const custom = Symbol.for("nodejs.util.promisify.custom");

/** @param {any} original */
function promisify(original) {
  needFunction("original", original);
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  function promised(...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
        error ? reject(error) : resolve(value),
      );
    });
  }
  const result = original[custom] ?? standIn(promised, original);
  needFunction("util.promisify.custom", result);
  return Object.defineProperty(result, custom, { value: result, configurable: true });
}
promisify.custom = custom;

/**
 * Gives a wrapper the name, length and properties of what it wraps.
 * @param {Function} wrapper
 * @param {Function} original
 */
function standIn(wrapper, original) {
  const { prototype: _, ...properties } = Object.getOwnPropertyDescriptors(original);
  return Object.defineProperties(wrapper, /** @type {PropertyDescriptorMap} */ (properties));
}

/** @param {(...args: unknown[]) => Promise<unknown>} original */
function callbackify(original) {
  needFunction("original", original);
  const { process } = /** @type {any} */ (globalThis);
  /**
   * @this {unknown}
   * @param {any[]} args
   */
  function called(...args) {
    const last = args.pop();
    needFunction("last argument", last);
    const callback = last.bind(this);
    original.apply(this, args).then(
      (value) => process.nextTick(callback, null, value),
      (reason) => {
        const falsy = () => coded(Error, "ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value");
        process.nextTick(callback, reason || Object.assign(falsy(), { reason }));
      },
    );
  }
  return Object.defineProperties(standIn(called, original), {
    name: { value: `${original.name}Callbackified` },
    length: { value: original.length + 1 },
  });
}

/**
 * @param {Function} child
 * @param {Function} parent
 */
function inherits(child, parent) {
  needFunction("ctor", child);
  needFunction("superCtor", parent);
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

/**
 * @param {Function} original
 * @param {string} message
 * @param {string} [code]
 */
function deprecate(original, message, code) {
  needFunction("fn", original);
  let warned = false;
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  function deprecated(...args) {
    if (!warned) require("../print/console.js").error(`${code ? `[${code}] ` : ""}DeprecationWarning: ${message}`);
    warned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  if (original.prototype) deprecated.prototype = original.prototype;
  return Object.setPrototypeOf(deprecated, original);
}

module.exports = {
  callbackify,
  deprecate,
  format,
  formatWithOptions,
  inherits,
  inspect,
  promisify,
  /**
   * @param {unknown} a
   * @param {unknown} b
   */
  isDeepStrictEqual: (a, b) => require("./equal.js").deepEqual(a, b, true),
  /** @param {unknown} text */
  stripVTControlCharacters(text) {
    if (typeof text !== "string") throw wrongType("str", "of type string", text);
    return uncolored(text);
  },
  /** @param {unknown} text */
  toUSVString: (text) => `${text}`.toWellFormed(),
  get types() {
    return require("./types.js");
  },
  get TextEncoder() {
    return require("../web/encoding.js").TextEncoder;
  },
  get TextDecoder() {
    return require("../web/encoding.js").TextDecoder;
  },
};
