// Tells what an object really is, whatever its prototype or tag claims.

const host = require("../host.js");
const { list, typedName } = require("../primordials.js");

/** The names of the engine's classes by number, learnt from one example of each. */
const names = list();
const examples = {
  Object: {},
  Array: [],
  Arguments: Function("'use strict'; return arguments")(),
  Error: new Error(),
  Date: new Date(0),
  RegExp: /./,
  Map: new Map(),
  Set: new Set(),
  WeakMap: new WeakMap(),
  WeakSet: new WeakSet(),
  WeakRef: new WeakRef(names),
  "Map Iterator": new Map().keys(),
  "Set Iterator": new Set().keys(),
  ArrayBuffer: new ArrayBuffer(0),
  SharedArrayBuffer: new SharedArrayBuffer(0),
  DataView: new DataView(new ArrayBuffer(0)),
  Promise: Promise.resolve(),
  Proxy: new Proxy({}, {}),
  Number: Object(0),
  String: Object(""),
  Boolean: Object(false),
  BigInt: Object(0n),
  Symbol: Object(Symbol.iterator),
  Generator: (function* () {})(),
  AsyncGenerator: (async function* () {})(),
  GeneratorFunction: function* () {},
  AsyncFunction: async () => {},
  AsyncGeneratorFunction: async function* () {},
};
for (const [name, example] of Object.entries(examples)) names[host.classId(example)] = name;
// Outside strict mode, `arguments` has a class of its own.
names[host.classId(Function("return arguments")())] = "Arguments";

/** @type {(value: unknown) => value is any} */
const isObject = (value) => (typeof value === "object" ? value !== null : typeof value === "function");

/**
 * Returns a name from the examples, "TypedArray" or "Function", or "" for a primitive.
 * @param {unknown} value
 * @returns {string}
 */
function kindOf(value) {
  if (!isObject(value)) return "";
  const name = names[host.classId(value)];
  if (name !== undefined) return name;
  if (typeof value === "function") return "Function";
  return typedName(value) ? "TypedArray" : "Object";
}

module.exports = { isObject, kindOf };
