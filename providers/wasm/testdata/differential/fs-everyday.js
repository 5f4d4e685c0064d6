import fs, { promises as fsp } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";

const attempt = (label, step) => {
  try {
    console.log(label, step());
  } catch (e) {
    console.log(label, e.code);
  }
};

fs.mkdirSync("data/2024/q1", { recursive: true });
fs.writeFileSync("data/2024/q1/sales é.csv", "\uFEFFcity,n\r\nKöln,2\r\nLyon,3\r\n");
const rows = fs.readFileSync("data/2024/q1/sales é.csv", "utf8").trim().split(/\r?\n/).slice(1);
console.log(rows.map((row) => row.split(",")));
for (let i = 0; i < 3; i++) fs.appendFileSync("log.txt", `line ${i}\n`);
console.log(fs.readFileSync("log.txt"), fs.statSync("log.txt").size, fs.statSync("data").isDirectory());
fs.writeFileSync("bytes", "ff00e9", "hex");
console.log(fs.readFileSync("bytes", "utf-8"), fs.readFileSync("bytes", { encoding: "base64" }));
fs.writeFileSync("floats", new Float32Array([1, 2]).subarray(1));
console.log(fs.readFileSync("floats"), fs.readdirSync(".").sort(), fs.readdirSync("data", { recursive: true }).sort());
console.log(fs.readdirSync("data/2024", { withFileTypes: true }).map((e) => [e.name, e.isFile(), e.isDirectory()]));

try {
  fs.readFileSync("missing.txt");
} catch (e) {
  console.log(e.message, e.errno, e.syscall, e.path, e instanceof Error);
}
attempt("read a folder", () => fs.readFileSync("data"));
attempt("write below a file", () => fs.writeFileSync("log.txt/x", ""));
attempt("write into nothing", () => fs.writeFileSync("no/x", ""));
attempt("write exclusively", () => fs.writeFileSync("log.txt", "", { flag: "wx" }));
attempt("write an object", () => fs.writeFileSync("o", {}));
attempt("make twice", () => fs.mkdirSync("data"));
attempt("make twice, recursively", () => fs.mkdirSync("data/2024/", { recursive: true }));
attempt("remove a full folder", () => fs.rmdirSync("data"));
attempt("rm a folder", () => fs.rmSync("data"));
attempt("rm nothing", () => fs.rmSync("nothing", { force: true }));
attempt("list a file", () => fs.readdirSync("log.txt"));
attempt("move into itself", () => fs.renameSync("data", "data/2024/in"));
attempt("stat nothing", () => fs.statSync("nothing", { throwIfNoEntry: false }));
attempt("no path", () => fs.readFileSync());

fs.cpSync("data", "copy/deep", { recursive: true });
fs.renameSync("data", "moved");
fs.copyFileSync("log.txt", path.join("moved", "log.txt"));
fs.rmSync("moved/2024", { recursive: true });
console.log(fs.existsSync("data"), fs.readdirSync("moved"), fs.readdirSync("copy/deep/2024/q1"), fs.existsSync(""));

await writeFile("config.json", JSON.stringify({ a: [1] }, null, 2));
console.log(JSON.parse(await readFile("config.json")), await fsp.access("x").catch((e) => e.code));
fs.readFile("config.json", "utf8", (error, text) => console.log(error, text.length));
console.log("before the callback");
