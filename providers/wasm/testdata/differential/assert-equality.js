const assert = require("node:assert");
const cycle = () => { const o = { a: [] }; o.a.push(o); return o; };
const makers = [() => 0, () => -0, () => "0", () => NaN, () => null, () => undefined, () => [], () => ({}), () => [1], () => ["1"], () => [, 1],
  () => [undefined, 1], () => ({ 0: 1 }), () => ({ a: 1, b: 2 }), () => ({ b: 2, a: 1 }), () => ({ a: undefined }), () => Object.create(null),
  () => new (class A {})(), () => new Date(0), () => new Date(1), () => /a/, () => /a/g, () => new Error("a"), () => new TypeError("a"),
  () => new Set([1, { a: 1 }]), () => new Set([{ a: 1 }, 1]), () => new Set(["1", { a: 1 }]), () => new Map([[{}, 1], [2, [3]]]),
  () => new Map([[2, [3]], [{}, 1]]), () => new Map([[2, [4]], [{}, 1]]), () => new Uint8Array([1]), () => new Int8Array([1]),
  () => new Uint8Array([1]).buffer, () => new Uint8Array([2]).buffer, () => Object(1), () => Object(2), cycle, () => ({ [Symbol.for("s")]: 1 }), () => new Proxy([1], {})];
const passes = (check, a, b) => { try { check(a, b); return "x"; } catch (e) { return e.code === "ERR_ASSERTION" ? "." : "?"; } };
for (const name of ["deepEqual", "deepStrictEqual"])
  for (const a of makers) console.log(makers.map((b) => passes(assert[name], a(), b())).join(""));
