const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const b = Buffer.from("hello world");
console.log(b, [b.slice(0, 2)], { empty: Buffer.alloc(0) }, Buffer.alloc(51), Buffer.alloc(60, "ab"), JSON.stringify(b));
console.log(Buffer.from(JSON.parse(JSON.stringify(b))), Buffer.from([257, -1, 1.5]), Buffer.from(new Uint16Array([1, 258])));
console.log(b instanceof Uint8Array, Buffer.isBuffer(b.subarray(1)), Buffer.isBuffer(new Uint8Array()), b.map((x) => x + 1));
b.slice(0, 1)[0] = 72;
const memory = new ArrayBuffer(4);
Buffer.from(memory, 1, 2).fill(7);
console.log(b.toString(), new Uint8Array(memory), b.slice(-3), Buffer.from(new String("x")));
for (const needle of ["o", "world", "", "z", 111, Buffer.from("l")]) {
  for (const from of [undefined, 0, 5, -2, -99, 99, null]) console.log(b.indexOf(needle, from), b.lastIndexOf(needle, from), b.includes(needle, from));
}
console.log(b.indexOf("6f", "hex"), Buffer.concat([b, b], 13), Buffer.concat([b], 12), Buffer.concat([]));
console.log(["b", "ab", "a", ""].map((s) => Buffer.from(s)).sort(Buffer.compare).map(String), b.compare(b, 0, 2, 0, 3));
const target = Buffer.alloc(5);
console.log(b.copy(target, 1, 6), target, b.copy(target, 9), target.write("zzz", 1, 2), target);
console.log(Buffer.alloc(5).fill("6162", "hex"), Buffer.alloc(5).fill("é", 1, 4), Buffer.alloc(2, 300), Buffer.alloc(2, ""));
console.log(Buffer.from("abcdefgh").swap16(), Buffer.from("abcdefgh").swap32(), Buffer.from("abcdefgh").swap64());
for (const type of ["Int8", "UInt8", "Uint8", ...["Int16", "UInt16", "Int32", "Uint32", "Float", "Double", "BigInt64", "BigUInt64"].flatMap((t) => [`${t}LE`, `${t}BE`])]) {
  for (const n of [100, -2, 70000, 2 ** 32]) {
    const out = Buffer.alloc(9);
    attempt(() => `${type} ${out[`write${type}`](type.startsWith("Big") ? BigInt(n) : n, 1)} ${out.toString("hex")} ${out[`read${type}`](1)}`);
  }
}
for (const type of ["IntLE", "IntBE", "UIntLE", "UIntBE"]) {
  for (const n of [-123456789012, 5, 2 ** 40]) {
    const out = Buffer.alloc(6);
    attempt(() => `${out[`write${type}`](n, 0, 5)} ${out.toString("hex")} ${out[`read${type}`](0, 5)}`);
  }
}
for (const run of [
  () => Buffer.from(5), () => Buffer.from(), () => Buffer.from({}), () => Buffer.alloc(-1), () => Buffer.alloc("1"),
  () => Buffer.concat(["a"]), () => Buffer.concat("a"), () => b.equals("a"), () => b.readUInt32BE(9), () => b.readUInt8(0.5),
  () => Buffer.alloc(1).readUInt16LE(), () => b.swap16(), () => b.indexOf({}), () => b.write("a", 99), () => Buffer.byteLength(1),
  () => Buffer.from(memory, 5), () => Buffer.from(memory, 1, 4), () => Buffer.alloc(2).fill("zz", "hex"),
]) attempt(run);
