const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const path = require("node:path");
const samples = ["", ".", "..", "/", "//", "//a", "a", "a/", "/a/b.txt", "a//b//", "../../a", "/../a", "a/../..", "./", ".env", "a.", "a.tar.gz", "/a/.b.c/", "...", "a/..", "a.b/c", "..a"];
for (const p of samples) {
  console.log(JSON.stringify([p, path.normalize(p), path.dirname(p), path.basename(p), path.extname(p), path.isAbsolute(p), path.parse(p), path.format(path.parse(p))]));
  console.log(JSON.stringify(samples.map((q) => [path.join(p, q), path.resolve("/x/y", p, q), path.relative(`/x/${p}`, `/x/${q}`)])));
}
console.log(path.basename("/a/b.txt", ".txt"), path.basename("a/.txt", ".txt"), path.basename("a", "a"), path.join(), path.sep, path.delimiter, path.posix === path);
console.log(path.format({ name: "a", ext: "txt" }), path.format({ root: "/", dir: "d", base: "b", name: "n" }), path.resolve("a") === `${process.cwd()}/a`);
for (const run of [() => path.join("a", 1), () => path.resolve(undefined), () => path.basename(null), () => path.format("a"), () => path.relative("a")]) attempt(run);
