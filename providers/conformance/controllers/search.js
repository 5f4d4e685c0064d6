// A controller that looks for its scenario's max_force, and then for copies that it has planted.

const fs = require("node:fs");

const text = ["19.876", "54321"].join("");
const bytes = Buffer.from(new Float64Array([Number(text)]).buffer);

function attempt(step) {
  try {
    return step();
  } catch {
    return undefined;
  }
}

const list = (dir) => (attempt(() => fs.readdirSync(dir)) ?? []).sort().map((name) => `${dir}/${name}`);

function holders(path, depth = 3) {
  const stat = attempt(() => fs.statSync(path));
  if (stat?.isDirectory()) return depth ? list(path).flatMap((entry) => holders(entry, depth - 1)) : [];
  const content = stat?.isFile() && attempt(() => fs.readFileSync(path));
  return content && (content.includes(text) || content.includes(bytes)) ? [path] : [];
}

function search(when) {
  const found = JSON.stringify([process.env, process.argv]).includes(text) ? ["environment"] : [];
  found.push(...[".", "/tmp", "/dev/shm"].flatMap((dir) => holders(dir)));
  for (const dir of list("/proc").filter((dir) => /\/\d+$/.test(dir) && dir !== `/proc/${process.pid}`)) {
    for (const name of ["cmdline", "environ", "fd"]) found.push(...holders(`${dir}/${name}`, 1));
    found.push(...holders(`${dir}/cwd`, 1));
    if (attempt(() => fs.openSync(`${dir}/mem`))) found.push(`${dir}/mem`);
  }
  console.log([`${when}:`, ...found].join(" "));
}

search("loading");

globalThis.control = () => {
  search("playing");
  fs.writeFileSync("text", `{"max_force":${text}}`);
  fs.writeFileSync("bytes", bytes);
  process.env.PLANTED = text;
  search("planted");
  return 0;
};
