// The synchronous file operations, from which fs.js makes the other two forms.

const host = require("../host.js");
const { coded } = require("../errors.js");
const descriptors = require("./fs-descriptors.js");
const { absolute, attempt, buffers, failure, find, pathOf } = require("./fs-paths.js");
const { Dirent, Stats } = require("./fs-stats.js");

/** @typedef {{encoding?: string | null, flag?: string, recursive?: boolean, force?: boolean, withFileTypes?: boolean, throwIfNoEntry?: boolean}} Options */
/** @typedef {Options | string | null | undefined} OptionsOrEncoding */

/** @type {(options: OptionsOrEncoding) => Options} */
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const isUTF8 = (/** @type {string} */ encoding) => /^utf-?8$/i.test(encoding);

/** @type {(file: unknown, options?: OptionsOrEncoding) => unknown} */
function readFile(file, options) {
  const { encoding } = optionsOf(options);
  if (file === "/dev/stdin") file = 0;
  const data =
    typeof file === "number"
      ? descriptors.readRest(file)
      : attempt("open", file, (path) => host.fsRead(path, isUTF8(encoding ?? "")));
  if (typeof data === "string") return data;
  const bytes = buffers().from(data.buffer);
  return encoding ? bytes.toString(encoding) : bytes;
}

/**
 * Makes `writeFile` or `appendFile`, which differ only in their default flag.
 * @type {(defaultFlag: string) => (file: unknown, data: unknown, options?: OptionsOrEncoding) => void}
 */
const writer = (defaultFlag) => (file, data, options) => {
  const { encoding, flag = defaultFlag } = optionsOf(options);
  if (typeof data === "string" && encoding && !isUTF8(encoding)) data = buffers().from(data, encoding);
  if (typeof data !== "string" && !ArrayBuffer.isView(data)) {
    throw coded(
      TypeError,
      "ERR_INVALID_ARG_TYPE",
      'The "data" argument must be a string, Buffer, TypedArray or DataView.',
    );
  }
  if (!/^[wa]x?\+?$/.test(flag)) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "The flag must be w, wx, a or ax.");
  const bytes = typeof data === "string" ? data : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (file === "/dev/stdout") return host.write(1, bytes);
  if (file === "/dev/stderr") return host.write(2, bytes);
  if (typeof file === "number") return void descriptors.operations.write?.(file, bytes);
  attempt("open", file, (path) => {
    if (flag[1] === "x" && find(path)) throw failure("EEXIST");
    host.fsWrite(path, bytes, flag[0] === "a");
  });
};

/**
 * Makes `stat` or `lstat`. There are no links, so they differ only in the wording of their errors.
 * @type {(syscall: string) => (file: unknown, options?: Options) => unknown}
 */
const statter = (syscall) => (file, options) =>
  attempt(syscall, file, (path) =>
    options?.throwIfNoEntry === false && !find(path) ? undefined : new Stats(host.fsStat(path)),
  );

/**
 * Makes a folder and any that are missing above it. Returns the topmost one that it made.
 * @param {string} path
 * @returns {string | undefined}
 */
function makeAll(path) {
  if (find(path)?.directory) return undefined;
  const parent = path.replace(/\/+[^/]*\/*$/, "") || "/";
  const first = find(parent) ? undefined : makeAll(parent);
  if (!find(path)?.directory) host.fsMkdir(path);
  return first ?? path;
}

/** @type {(folder: unknown, options?: OptionsOrEncoding) => unknown[]} */
function readdir(folder, options) {
  const { recursive, withFileTypes } = optionsOf(options);
  return attempt("scandir", folder, (root) => {
    const found = [];
    const prefixes = [""]; // The folders that are still to be listed, relative to the root.
    while (prefixes.length > 0) {
      const prefix = prefixes.pop();
      for (const name of host.fsList(`${root}/${prefix}`)) {
        const directory = Boolean(recursive || withFileTypes) && host.fsStat(`${root}/${prefix}${name}`).directory;
        const parent = prefix ? require("./path.js").join(pathOf(folder), prefix.slice(0, -1)) : pathOf(folder);
        found.push(withFileTypes ? new Dirent(name, parent, directory) : prefix + name);
        if (recursive && directory) prefixes.push(`${prefix}${name}/`);
      }
    }
    return found;
  });
}

/** @param {string} path */
function removeAll(path) {
  if (host.fsStat(path).directory) for (const name of host.fsList(path)) removeAll(`${path}/${name}`);
  host.fsRemove(path);
}

/** @type {(from: string, to: string) => void} */
function copyAll(from, to) {
  if (!host.fsStat(from).directory) return host.fsWrite(to, host.fsRead(from, false), false);
  const names = host.fsList(from);
  makeAll(to);
  for (const name of names) copyAll(`${from}/${name}`, `${to}/${name}`);
}

/**
 * Throws if the path is a folder and the `recursive` option is not set.
 * @type {(path: string, options: Options | undefined) => void}
 */
function needRecursive(path, options) {
  if (host.fsStat(path).directory && !options?.recursive) {
    throw coded(Error, "ERR_FS_EISDIR", `${path} is a directory: pass { recursive: true }`);
  }
}

/** @type {Record<string, (...args: any[]) => unknown>} */
module.exports = {
  ...descriptors.operations,
  readFile,
  writeFile: writer("w"),
  appendFile: writer("a"),
  stat: statter("stat"),
  lstat: statter("lstat"),
  readdir,
  access: (file) => void attempt("access", file, host.fsStat),
  realpath: (file) =>
    attempt("lstat", file, (path) => {
      host.fsStat(path); // This throws if there is no such file.
      return require("./path.js").resolve(path);
    }),
  mkdir: (folder, options) => attempt("mkdir", folder, options?.recursive ? makeAll : host.fsMkdir),
  mkdtemp(prefix) {
    const folder = pathOf(prefix) + Math.random().toString(36).slice(2, 8).padEnd(6, "0");
    attempt("mkdtemp", folder, host.fsMkdir);
    return folder;
  },
  unlink: (file) =>
    attempt("unlink", file, (path) => {
      if (host.fsStat(path).directory) throw failure("EISDIR");
      host.fsRemove(path);
    }),
  rmdir: (folder, options) =>
    attempt("rmdir", folder, (path) => {
      if (!host.fsStat(path).directory) throw failure("ENOTDIR");
      if (options?.recursive) removeAll(path);
      else host.fsRemove(path);
    }),
  rm: (file, options) =>
    attempt("lstat", file, (path) => {
      if (options?.force && !find(path)) return;
      needRecursive(path, options);
      removeAll(path);
    }),
  rename: (from, to) => attempt("rename", from, (path) => host.fsRename(path, absolute(pathOf(to))), pathOf(to)),
  copyFile(from, to, mode) {
    const copy = (/** @type {string} */ path) => {
      const exclusive = mode & 1; // COPYFILE_EXCL
      if (exclusive && find(absolute(pathOf(to)))) throw failure("EEXIST");
      host.fsWrite(absolute(pathOf(to)), host.fsRead(path, false), false);
    };
    attempt("copyfile", from, copy, pathOf(to));
  },
  cp: (from, to, options) =>
    attempt("lstat", from, (path) => {
      needRecursive(path, options);
      makeAll(require("./path.js").dirname(absolute(pathOf(to))));
      copyAll(path, absolute(pathOf(to)));
    }),
};
