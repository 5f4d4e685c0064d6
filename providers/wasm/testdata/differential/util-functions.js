const util = require("node:util");
const divide = (a, b, done) => (b ? done(null, a / b) : done(new RangeError("zero")));
console.log(await util.promisify(divide)(6, 3), await util.promisify(divide)(1, 0).catch((e) => e.name), util.promisify(divide).name);
console.log(await util.promisify(Object.assign(() => {}, { [util.promisify.custom]: async () => "custom" }))());
console.log(await util.promisify(setTimeout)(1, "slept"));
console.log(await new Promise((r) => util.callbackify(async (x) => x + 1)(1, (...args) => r(args))));
console.log(await new Promise((r) => util.callbackify(() => Promise.reject(null))((e) => r([e.code, e.reason]))));
try { util.promisify(1); } catch (e) { console.log(e.name, e.code, e.message); }
function Base() {}
function Child() {}
util.inherits(Child, Base);
console.log(new Child() instanceof Base, Child.super_ === Base, util.deprecate((x) => x * 2, "old")(2));
console.log(util.stripVTControlCharacters("\x1b[1;31mred\x1b[0m"), util.formatWithOptions({ depth: 0 }, "%O", { a: {} , b: [1] }));
console.log(new util.TextDecoder().decode(new util.TextEncoder().encode("é")));
const values = [1, null, {}, new Date(), /x/, new Map(), new Set(), new Error(), Promise.resolve(), new Proxy({}, {}), async () => {},
  function* () {}, (function* () {})(), new Uint8Array(), new DataView(new ArrayBuffer(1)), new ArrayBuffer(1), Object(1), new Map().keys(), Object.create(Date.prototype)];
for (const name of ["Date", "RegExp", "Map", "Set", "NativeError", "Promise", "Proxy", "AsyncFunction", "GeneratorFunction", "GeneratorObject",
  "TypedArray", "Uint8Array", "ArrayBufferView", "AnyArrayBuffer", "BoxedPrimitive", "NumberObject", "MapIterator"])
  console.log(name, values.flatMap((value, i) => (util.types[`is${name}`](value) ? i : [])));
