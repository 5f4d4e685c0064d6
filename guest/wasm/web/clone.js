// The `structuredClone` global.

const { domException, required } = require("./common.js");

/** @type {any} */
const builtIns = globalThis;
const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const UNCLONEABLE =
  /^(Promise|Weak(Map|Set|Ref)|FinalizationRegistry|Symbol|(Async)?Generator|.* Iterator|Iterator Helper|URL(SearchParams)?)$/;

/** @param {string} what */
const refuse = (what) => domException(`${what} could not be cloned.`, "DataCloneError");

/** @type {(target: object, key: string, value: unknown, enumerable: boolean) => unknown} */
const define = (target, key, value, enumerable) =>
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });

/** @param {any[]} args */
function structuredClone(...args) {
  required(args, "value");
  const copies = new Map();
  /**
   * A container is first made empty, and the work of filling it waits here. So deep nesting uses no stack.
   * @type {(() => void)[]}
   */
  const unfilled = [];

  /** @type {(value: any) => any} */
  function clone(value) {
    if (typeof value === "function" || typeof value === "symbol") throw refuse(String(value));
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) copies.set(value, copyOf(value));
    return copies.get(value);
  }

  /**
   * Returns `copy`, and arranges for it to get clones of the properties of `value`.
   * @type {(value: any, copy: any) => unknown}
   */
  function withProperties(value, copy) {
    unfilled.push(() => {
      for (const key of Object.keys(value)) {
        // An assignment is faster, but for an inherited key such as __proto__ it would run a setter.
        if (key in copy) define(copy, key, clone(value[key]), true);
        else copy[key] = clone(value[key]);
      }
    });
    return copy;
  }

  /**
   * Returns the clone of an object. If it is a container, it is still empty.
   * @type {(value: any) => unknown}
   */
  function copyOf(value) {
    if (Array.isArray(value)) return withProperties(value, new Array(value.length));
    if (Object.getPrototypeOf(value) === Object.prototype) return withProperties(value, {});
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof Map) {
      const copy = new Map();
      unfilled.push(() => {
        for (const [key, item] of value) copy.set(clone(key), clone(item));
      });
      return copy;
    }
    if (value instanceof Set) {
      const copy = new Set();
      unfilled.push(() => {
        for (const item of value) copy.add(clone(item));
      });
      return copy;
    }
    if (value instanceof SharedArrayBuffer) return value;
    if (value instanceof ArrayBuffer) {
      if (value.detached) throw refuse("A detached ArrayBuffer");
      const copy = new ArrayBuffer(value.byteLength, value.resizable ? { maxByteLength: value.maxByteLength } : {});
      new Uint8Array(copy).set(new Uint8Array(value));
      return copy;
    }
    const tag = value[Symbol.toStringTag];
    if (ArrayBuffer.isView(value)) {
      // A DataView has no `length`, and is measured in bytes.
      return new builtIns[tag](clone(value.buffer), value.byteOffset, Reflect.get(value, "length") ?? value.byteLength);
    }
    if (value instanceof builtIns.DOMException) return domException(value.message, value.name);
    if (value instanceof Error) {
      const ErrorClass = ERRORS.find((type) => type.name === value.name) ?? Error;
      const copy = new ErrorClass();
      if (Object.hasOwn(value, "message")) define(copy, "message", `${value.message}`, false);
      define(copy, "stack", value.stack, false);
      if (Object.hasOwn(value, "cause")) unfilled.push(() => define(copy, "cause", clone(value.cause), false));
      return copy;
    }
    if ([Number, String, Boolean, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
    if (typeof tag === "string" && UNCLONEABLE.test(tag)) throw refuse(`#<${tag}>`);
    return withProperties(value, {});
  }

  const transfer = [...(args[1]?.transfer ?? [])];
  const hasInvalid = transfer.some((item) => !(item instanceof ArrayBuffer) || item.detached);
  if (hasInvalid || new Set(transfer).size < transfer.length) {
    throw domException("Only ArrayBuffers can be transferred, and each only once", "DataCloneError");
  }
  const result = clone(args[0]);
  while (unfilled.length) unfilled.pop()?.();
  // The transferred buffers were copied like any others, so it remains only to detach them.
  for (const buffer of transfer) buffer.transfer(0);
  return result;
}

module.exports = { structuredClone };
