// Printing must survive the loss of every built-in. Node's does not, so there they stay, and it gives the expected text.
const { log, table } = console;
const { defineProperty } = Reflect;
const value = { list: [1, , "two\n"], map: new Map([[1, new Set([2])]]), date: new Date(0), pattern: /a/g, f() {}, type: class A {},
  long: Array(30).fill(7), bytes: new Uint8Array(2), boxed: Object(1), promise: Promise.resolve(1), get lazy() { return 1; },
  error: Object.assign(new Error("e"), { stack: "Error: e" }) };
value.self = value;
const owners = [Object, Array, String, Number, RegExp, Map, Set, WeakMap, Date, Function, Error, Symbol].flatMap((type) => [type, type.prototype]);
const methods = [...owners, JSON, Math, Reflect].flatMap((owner) =>
  Reflect.ownKeys(owner).map((key) => ({ owner, key, was: Object.getOwnPropertyDescriptor(owner, key) }))
    .filter(({ key, was }) => key !== "constructor" && was.writable && typeof was.value === "function"));
const traps = ["0", "1", "get", "value", "margin", "depth", "path", "options"];
const objects = Object.prototype;
const broken = () => { throw "a built-in was used"; };
const trap = { __proto__: null, get: () => undefined, set: broken, configurable: true };
if (!globalThis.process?.versions?.v8) {
  for (let i = 0; i < methods.length; i++) methods[i].owner[methods[i].key] = broken;
  for (let i = 0; i < traps.length; i++) defineProperty(objects, traps[i], trap);
}
log("%j %s %d", [1], 2, "3", value);
table([{ a: "日本" }, 1]);
for (let i = 0; i < traps.length; i++) delete objects[traps[i]];
for (let i = 0; i < methods.length; i++) methods[i].owner[methods[i].key] = methods[i].was.value;
