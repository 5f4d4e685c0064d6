const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const c = require("node:crypto");
const ids = Array.from({ length: 50 }, (_, i) => (i % 2 ? c.randomUUID() : crypto.randomUUID()));
console.log(new Set(ids).size, ids.every((id) => /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(id)));
console.log([...new Set(Array.from({ length: 500 }, () => c.randomInt(-2, 3)))].sort(), c.randomInt(1), c.webcrypto === crypto);
console.log(Buffer.isBuffer(c.randomBytes(0)), c.randomBytes(3e6).subarray(-32).some(Boolean), crypto.getRandomValues(new BigUint64Array(2)).every(Boolean));
const part = c.randomFillSync(Buffer.alloc(40), 4, 32);
console.log(part.readUInt32LE(0), part.readUInt32LE(36), part.some(Boolean));
console.log(await new Promise((resolve) => c.randomBytes(5, (error, bytes) => resolve([error, bytes.length]))));
for (const run of [
  () => c.randomInt(3, 3), () => c.randomInt(1.5), () => c.randomBytes(-1), () => c.randomBytes("1"), () => c.randomFillSync(part, 41),
  () => crypto.getRandomValues(new Float32Array(1)), () => crypto.getRandomValues(new Uint8Array(65537)),
]) attempt(run);
