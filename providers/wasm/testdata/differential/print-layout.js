// Seeded random values, to exercise line breaking and columns.
const { inspect } = require("node:util");
let seed = 7;
const random = (n) => (seed = (seed * 48271) % 2147483647) % n;
const times = (n, make) => Array.from({ length: n }, make);
const word = () => times(1 + random(random(5) ? 6 : 30), () => "abcdefg"[random(7)]).join("");
function make(depth) {
  switch (random(depth ? 10 : 4)) {
    case 0: return random(10 ** random(8));
    case 1: return word();
    case 2: return [null, true, undefined, 1.5][random(4)];
    case 3: return times(random(9), word).join("\n");
    case 4: return times(random(4) ? random(30) : 95 + random(10), () => random(10 ** (1 + random(4))));
    case 5: return times(random(20), word);
    case 6: return times(random(9), () => make(depth - 1));
    case 7: return new Map(times(random(4), () => [word(), make(depth - 1)]));
    default: return Object.fromEntries(times(random(6), () => [word(), make(depth - 1)]));
  }
}
for (let i = 0; i < 100; i++) console.log(make(4));
for (const options of [{ depth: null }, { depth: 0 }, { compact: false }, { compact: true }, { compact: 1 }, { breakLength: 40 },
  { breakLength: Infinity }, { maxArrayLength: 8 }, { maxArrayLength: 0 }, { maxStringLength: 4 }, { sorted: true }, { colors: true }])
  for (let i = 0; i < 12; i++) console.log(inspect(make(3), options));
console.log(times(30, (_, i) => "日本語😀".slice(0, 1 + (i % 3))), new Set(times(102, (_, i) => i)));
console.log(["x".repeat(10005)], new Array(1e5).fill(0));
console.log(inspect([1], { showHidden: true }), inspect({ a: [1] }, false, 0), inspect([1234567.5, 10000n], { numericSeparator: true }));
console.log(inspect({ get a() { return 1; }, get b() { return { c: 1 }; } }, { getters: true }));
