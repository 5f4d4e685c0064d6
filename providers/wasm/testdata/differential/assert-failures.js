const assert = require("node:assert");
const boom = () => { throw Object.assign(new TypeError("boom"), { code: 7 }); };
async function report(check, withMessage) {
  try {
    await check();
    console.log("passed");
  } catch (e) {
    console.log(e.name, e.code, e instanceof assert.AssertionError, withMessage ? [e.operator, e.generatedMessage, e.message] : "");
  }
}
for (const check of [() => assert(1), () => assert(0, "mine"), () => assert.ok(0, new RangeError("own")), () => assert.equal(1, "1"),
  () => assert.equal(1, 2), () => assert.notEqual(1, 1), () => assert.strictEqual(1, 2), () => assert.strict.equal(1, "1"),
  () => assert.notStrictEqual(1, 1), () => assert.fail(), () => assert.fail("why"), () => assert.ifError(null), () => assert.ifError(new Error("e")),
  () => assert.match("abc", /b/), () => assert.match("abc", /x/), () => assert.doesNotMatch("abc", /b/), () => assert.throws(boom),
  () => assert.throws(boom, TypeError), () => assert.throws(boom, /boom/), () => assert.throws(boom, { code: 7, message: /oo/ }),
  () => assert.throws(boom, (e) => e.code === 7), () => assert.throws(boom, RangeError), () => assert.throws(boom, /x/),
  () => assert.throws(() => {}), () => assert.throws(() => {}, TypeError, "note"), () => assert.doesNotThrow(boom),
  () => assert.doesNotThrow(boom, RangeError), () => assert.rejects(async () => boom(), TypeError), () => assert.rejects(Promise.resolve()),
  () => assert.doesNotReject(async () => boom())])
  await report(check, true);
// Node words these differently from version to version.
for (const check of [() => assert(false), () => assert.deepStrictEqual({ a: 1 }, { a: 2 }), () => assert.notDeepEqual([1], ["1"]),
  () => assert.notDeepStrictEqual([1], [1]), () => assert.throws(boom, { code: 8 }), () => assert.throws(boom, () => false), () => assert.throws(1),
  () => assert.throws(boom, "boom"), () => assert.equal(1), () => assert.match("a", "a"), () => assert.rejects(() => 1), () => assert.rejects(boom)])
  await report(check, false);
try { assert.deepStrictEqual({ a: 1, b: [2] }, { a: 1, b: [3] }); } catch (e) { console.log(e.actual, e.expected, e.message.trimEnd()); }
