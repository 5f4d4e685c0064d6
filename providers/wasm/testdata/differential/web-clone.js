const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
class Point { x = 1; get y() { return 2; } }
const shared = { n: 1 };
const source = { a: [1, , shared], shared, date: new Date(0), re: /a/gi, map: new Map([[shared, new Set([shared])]]), big: 1n, p: new Point(), boxed: new Number(1) };
source.self = source;
const copy = structuredClone(source);
console.log(copy, copy.shared === copy.a[2], copy.shared !== shared, copy.map.has(copy.shared));
const memory = new ArrayBuffer(8);
const views = structuredClone([new Uint16Array(memory, 2, 2), new DataView(memory, 1), Buffer.alloc(2)]);
console.log(views[0], views[0].buffer === views[1].buffer, views[1].byteLength, views[2]);
console.log(structuredClone(memory, { transfer: [memory] }).byteLength, memory.byteLength);
const error = structuredClone(Object.assign(new RangeError("bad", { cause: shared }), { extra: 1 }));
console.log(error instanceof RangeError, error.message, error.cause, error.extra);
console.log(Object.keys(structuredClone(JSON.parse('{"__proto__":1}'))), structuredClone(undefined), structuredClone(Object.create(null)));
for (const value of [() => {}, { s: Symbol() }, Promise.resolve(), new WeakMap(), [].values()]) attempt(() => structuredClone(value));
