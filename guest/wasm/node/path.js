// node:path, for POSIX.

const { string, wrongType } = require("../web/common.js");

const WORKING_DIRECTORY = "/work";

/**
 * Lists the names in a path, with "." and ".." worked out.
 * @param {string} path
 */
function segments(path) {
  const kept = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name !== "..") kept.push(name);
    else if (kept.length && kept.at(-1) !== "..") kept.pop();
    else if (path[0] !== "/") kept.push(name); // Only a relative path can go above its start.
  }
  return kept;
}

/**
 * Finds where the last name starts and ends.
 * @param {string} path
 */
function lastName(path) {
  let end = string("path", path).length;
  while (path[end - 1] === "/") end--;
  const start = end === 0 ? 0 : path.lastIndexOf("/", end - 1) + 1;
  return [start, end];
}

/** @param {string} path */
const isAbsolute = (path) => string("path", path)[0] === "/";

/** @param {string} path */
function normalize(path) {
  const root = isAbsolute(path) ? "/" : "";
  const normal = root + segments(path).join("/") || ".";
  return path.endsWith("/") && normal !== "/" ? `${normal}/` : normal;
}

/** @param {string[]} paths */
const join = (...paths) => normalize(paths.filter((path) => string("path", path)).join("/"));

/** @param {string[]} paths */
function resolve(...paths) {
  let path = "";
  for (let i = paths.length - 1; path[0] !== "/"; i--) {
    const part = i < 0 ? WORKING_DIRECTORY : string(`paths[${i}]`, paths[i]);
    if (part) path = `${part}/${path}`;
  }
  return `/${segments(path).join("/")}`;
}

/**
 * @param {string} from
 * @param {string} to
 */
function relative(from, to) {
  const [a, b] = [string("from", from), string("to", to)].map((path) => segments(resolve(path)));
  let shared = 0;
  while (shared < a.length && a[shared] === b[shared]) shared++;
  return [...a.slice(shared).fill(".."), ...b.slice(shared)].join("/");
}

/** @param {string} path */
function dirname(path) {
  const [start] = lastName(path);
  if (start <= 1) return path[0] === "/" ? "/" : ".";
  return start === 2 && path[0] === "/" ? "//" : path.slice(0, start - 1);
}

/** @param {string} path */
function basename(path, suffix = "") {
  const name = path === string("suffix", suffix) ? "" : string("path", path).slice(...lastName(path));
  return suffix && name !== suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

/** @param {string} path */
function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot > 0 && name !== ".." ? name.slice(dot) : "";
}

/** @param {string} path */
function parse(path) {
  const [start, end] = lastName(path);
  const root = isAbsolute(path) ? "/" : "";
  const base = path.slice(start, end);
  const ext = extname(base);
  return {
    root,
    dir: start > 1 ? path.slice(0, start - 1) : root,
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format(parts) {
  if (!parts || typeof parts !== "object") throw wrongType("pathObject", "of type object", parts);
  const { root, ext } = parts;
  const dir = parts.dir || root;
  const dot = ext && ext[0] !== "." ? "." : "";
  const base = parts.base || `${parts.name || ""}${dot}${ext || ""}`;
  return dir ? `${dir}${dir === root ? "" : "/"}${base}` : base;
}

/** @param {string} path */
const toNamespacedPath = (path) => path;

module.exports = {
  resolve,
  normalize,
  isAbsolute,
  join,
  relative,
  toNamespacedPath,
  dirname,
  basename,
  extname,
  format,
  parse,
  sep: "/",
  delimiter: ":",
};
Object.assign(module.exports, { posix: module.exports });
