// util.types.

const { typedName, unbox } = require("../primordials.js");
const { kindOf } = require("../print/kind.js");

/** @type {Record<string, (value: unknown) => boolean>} */
const types = { isArrayBufferView: ArrayBuffer.isView };

/**
 * Defines `is<name>` as a test for any of those kinds.
 * @param {string} name
 * @param {string[]} kinds
 */
function define(name, ...kinds) {
  types[`is${name}`] = (value) => kinds.includes(kindOf(value));
}

const KINDS =
  "ArrayBuffer,SharedArrayBuffer,DataView,TypedArray,Date,RegExp,Map,Set,WeakMap,WeakSet,Promise,Proxy,Map Iterator,Set Iterator";
for (const kind of KINDS.split(",")) define(kind.replace(" ", ""), kind);
for (const kind of ["Arguments", ...Object.keys(unbox)]) define(`${kind}Object`, kind);
define("BoxedPrimitive", ...Object.keys(unbox));
define("NativeError", "Error");
define("AnyArrayBuffer", "ArrayBuffer", "SharedArrayBuffer");
define("AsyncFunction", "AsyncFunction", "AsyncGeneratorFunction");
define("GeneratorFunction", "GeneratorFunction", "AsyncGeneratorFunction");
define("GeneratorObject", "Generator", "AsyncGenerator");
const ELEMENTS = "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64";
for (const element of ELEMENTS.split(" ")) {
  types[`is${element}Array`] = (value) => typedName(value) === `${element}Array`;
}

module.exports = types;
