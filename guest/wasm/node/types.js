// util.types.

const { typedName, unbox } = require("../primordials.js");
const { kindOf } = require("../print/kind.js");

/** @type {Record<string, (value: unknown) => boolean>} */
const types = { isArrayBufferView: ArrayBuffer.isView };

/** @param {string} name @param {string[]} kinds */
function define(name, ...kinds) {
  types[`is${name}`] = (value) => kinds.includes(kindOf(value));
}

for (const kind of "ArrayBuffer,SharedArrayBuffer,DataView,TypedArray,Date,RegExp,Map,Set,WeakMap,WeakSet,Promise,Proxy,Map Iterator,Set Iterator".split(
  ",",
))
  define(kind.replace(" ", ""), kind);
for (const kind of ["Arguments", ...Object.keys(unbox)]) define(`${kind}Object`, kind);
define("BoxedPrimitive", ...Object.keys(unbox));
define("NativeError", "Error");
define("AnyArrayBuffer", "ArrayBuffer", "SharedArrayBuffer");
define("AsyncFunction", "AsyncFunction", "AsyncGeneratorFunction");
define("GeneratorFunction", "GeneratorFunction", "AsyncGeneratorFunction");
define("GeneratorObject", "Generator", "AsyncGenerator");
for (const element of "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64".split(
  " ",
))
  types[`is${element}Array`] = (value) => typedName(value) === `${element}Array`;

module.exports = types;
