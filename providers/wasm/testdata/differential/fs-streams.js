import fs from "node:fs";
import { open } from "node:fs/promises";
import readline from "node:readline";
import { Readable, Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";

const codeOf = async (attempt) => {
  try {
    await attempt();
  } catch (error) {
    return error.code;
  }
};

// Descriptors.
const fd = fs.openSync("a", "w+");
console.log(fs.writeSync(fd, "héllo world"), fs.writeSync(fd, Buffer.from("J"), 0, 1, 0), fs.writeSync(fd, "!", 14));
const buffer = Buffer.alloc(8);
console.log(fs.readSync(fd, buffer, 1, 6, 0), buffer, fs.readSync(fd, buffer, { length: 8 }), fs.fstatSync(fd).size);
fs.ftruncateSync(fd, 3);
fs.closeSync(fd);
console.log(fs.readFileSync("a", "utf8"), await codeOf(() => fs.readSync(fd, buffer)));
console.log(await codeOf(() => fs.openSync("none")), await codeOf(() => fs.openSync("a", "wx")));
console.log(await codeOf(() => fs.writeSync(fs.openSync("a"), "x")));
const appending = fs.openSync("a", "a");
fs.writeFileSync(appending, "1");
fs.appendFileSync(appending, "2");
console.log(fs.readFileSync(fs.openSync("a"), "utf8"));

const handle = await open("lines", "w+");
await handle.writeFile("one\r\ntwo\n\nlast é");
console.log((await handle.read(Buffer.alloc(3), 0, 3, 5)).buffer.toString(), (await handle.stat()).size);
await handle.close();
for await (const line of (await open("lines")).readLines()) console.log([line]);

// A character and a line end that are split between chunks.
const lines = [];
const reader = readline.createInterface({ input: fs.createReadStream("lines", { highWaterMark: 1 }), crlfDelay: Infinity });
await new Promise((closed) => reader.on("line", (line) => lines.push(line)).on("close", closed));
console.log(lines);
for await (const line of readline.createInterface({ input: Readable.from(["a\nb\n"]) })) {
  console.log(line);
  break;
}
console.log(
  await codeOf(async () => {
    for await (const _ of readline.createInterface({ input: fs.createReadStream("none") }));
  }),
);

// Streams.
console.log(await fs.createReadStream("lines", { start: 5, end: 7, encoding: "utf8" }).toArray());
const upper = new Transform({ transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()) });
await pipeline(fs.createReadStream("lines"), upper, fs.createWriteStream("upper"));
const out = fs.createWriteStream("upper", { flags: "a" });
for (const text of ["x", "y", "z"]) out.write(text);
await new Promise((closed) => out.on("close", closed).end("."));
console.log(out.bytesWritten, JSON.stringify(fs.readFileSync("upper", "utf8")));
console.log(await codeOf(() => pipeline(Readable.from("x"), fs.createWriteStream("no/folder"))));
await new Promise((ended) => fs.createReadStream("a").on("end", ended).pipe(process.stdout));
const decoder = new StringDecoder();
console.log([decoder.write(Buffer.of(0xe2, 0x82)), decoder.write(Buffer.of(0xac))]);
