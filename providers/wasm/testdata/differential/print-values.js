const log = console.log;
log(1, -0, 1e21, NaN, 10n, true, null, undefined, Symbol("s"), "text", [-0, "a", Symbol.iterator]);
log(["it's", `"a" 'b'`, "'\"`", "a\nb\t\\\x00\x7f\x9f", "\ud800", "😀"]);
log({}, [], [[]], [{}], { a: { b: { c: { d: 1 } } } }, [[[[1]]]], { a: { b: { c: {} } } });
log({ "a-b": 1, 2: 2, $x: 3, _y: 4, "": 5, ["__proto__"]: 6, é: 7 });
log({ get a() { return 1; }, set b(v) {}, get c() { return 1; }, set c(v) {} });
log([1, , 3], new Array(5), [, , 1, , ,], Object.assign([1], { extra: true }), Object.assign([], { 4000000000: 1 }));
log("abc".match(/(?<x>b)/));
class Point { x = 1; y = 2; #z = 3; static origin = 0; }
class Point3 extends Point {}
class Stack extends Array {}
class Registry extends Map {}
log(new Point(), Point, Point3, class {}, Stack.from([1, 2]), new Registry([[1, 2]]), { a: { b: { c: new Point() } } });
log(function named() {}, () => {}, async function load() {}, function* g() {}, async function* ag() {}, Math.max);
log(Object.assign(function f() {}, { a: 1 }), (function () {}).bind(null), { class() {} });
log(Object.create(null), Object.assign(Object.create(null), { a: 1 }), Object.create({ a: 1 }), Object.create(Object.create(null)));
log(Object.setPrototypeOf([1], null), { a: { b: { c: Object.assign(Object.create(null), { d: 1 }) } } }, Point.prototype, Point3.prototype);
log(new Map(), new Set(), new Map([[{ a: 1 }, new Set([[1]])], ["k", new Map([[1, new Map([[2, 3]])]])]]), new WeakMap(), new WeakSet());
const map = new Map([["a", 1], ["b", 2]]);
const keys = map.keys();
log(keys, map.values(), map.entries(), new Set([1, 2]).values());
log(keys.next());
log(keys);
log([...keys]);
log(new Uint8Array(3), new Float64Array([1.5, -0]), new BigInt64Array(2), new Int16Array(0), new Uint8Array(120));
log(new Number(-0), new String("ab"), new Boolean(false), Object(1n), Object(Symbol("x")), Object.assign(new Number(1), { a: 1 }));
log(new Date(0), new Date(NaN), /a[/]b/gi, Object.assign(new Date(0), { a: 1 }), new (class Day extends Date {})(0));
const rejected = Promise.reject(3);
rejected.catch(() => {});
log(Promise.resolve({ a: 1 }), new Promise(() => {}), rejected);
log((function* () {})(), [1].values(), Math, JSON, (function () { return arguments; })(1, 2));
log(new (class Tagged { get [Symbol.toStringTag]() { return "tag"; } })());
const a = { name: "a", list: [] };
const b = { a };
a.list.push(a, b);
b.b = b;
log(a, [b.a.list.length]);
const custom = Symbol.for("nodejs.util.inspect.custom");
class Money { [custom](depth, options, inspect) { return `Money<${depth}\n${inspect("x", options)}>`; } }
log(new Money(), { m: new Money() }, { [custom]: () => ({ other: 1 }) });
