import { Readable } from "node:stream";
import { promisify } from "node:util";
import zlib from "node:zlib";

const text = "région,amount\n".repeat(20_000);
for (const [pack, unpack] of [
  ["gzip", "gunzip"],
  ["deflate", "inflate"],
  ["deflateRaw", "inflateRaw"],
  ["gzip", "unzip"],
  ["deflate", "unzip"],
]) {
  const packed = zlib[`${pack}Sync`](text, { level: 9 });
  console.log(pack, Buffer.isBuffer(packed), packed.length < 2000, `${await promisify(zlib[unpack])(packed)}` === text);
}
console.log(`${zlib.inflateSync(Buffer.from("eJzLSM3JyQcABiwCFQ==", "base64"))}`);
console.log(`${zlib.gunzipSync(Buffer.concat([zlib.gzipSync("two "), zlib.gzipSync("members")]))}`);
console.log(zlib.gunzipSync(zlib.gzipSync("")).length);
console.log(`${zlib.gunzipSync(Buffer.concat([zlib.gzipSync("padded"), Buffer.alloc(3)]))}`);
console.log(`${await Readable.from(["a", "b"]).pipe(zlib.createGzip()).pipe(zlib.createGunzip()).toArray()}`);

const gzipped = zlib.gzipSync(text);
for (const [data, options] of [[Buffer.from("not a gzip file")], [gzipped.subarray(0, 40)], [gzipped, { maxOutputLength: 9 }]]) {
  try {
    zlib.gunzipSync(data, options);
  } catch (error) {
    console.log(error.name, error.code);
  }
}
