const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const c = require("node:crypto");
for (const name of ["md5", "sha1", "sha224", "SHA256", "sha-256", "sha384", "sha512", "sha512-224", "sha512-256", "sha3-224", "sha3-256", "sha3-384", "sha3-512"]) {
  console.log(name, c.createHash(name).update("é").update("6869", "hex").update(new Uint16Array([1])).digest("hex"));
  for (const key of ["", "key", "k".repeat(200)]) console.log(c.createHmac(name, key).update("data").digest("base64url"));
  console.log(c.pbkdf2Sync("pw", "salt", 10, 70, name).toString("base64"));
}
const hash = c.createHash("sha256").update("x".repeat(3e6));
console.log(hash.copy().update("y").digest("base64"), hash.digest(), c.createHash("md5").digest("hex"), c.hash("sha1", "a"));
console.log(Buffer.from(await crypto.subtle.digest("SHA-256", new TextEncoder().encode("a"))).toString("hex"));
console.log((await c.subtle.digest({ name: "sha-1" }, new ArrayBuffer(0))).byteLength, await crypto.subtle.digest("MD5", Buffer.alloc(1)).catch((e) => e.name));
console.log(await new Promise((resolve) => c.pbkdf2("a", "b", 2, 4, "sha1", (error, key) => resolve(key))));
console.log(c.timingSafeEqual(Buffer.from("a"), Buffer.from("a")), c.timingSafeEqual(Buffer.from("a"), Buffer.from("b")));
for (const run of [
  () => hash.digest(), () => hash.update("a"), () => c.createHash("nope"), () => c.createHash(), () => c.createHash("md5").update(1),
  () => c.createHash("md5").update({}), () => c.createHmac("md5"), () => c.pbkdf2Sync("a", "b", 0, 1, "md5"), () => c.timingSafeEqual(Buffer.alloc(1), Buffer.alloc(2)),
]) attempt(run);
