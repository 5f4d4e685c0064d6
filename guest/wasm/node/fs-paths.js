// What every file operation does with its path, and with a failure.

const host = require("../host.js");
const { coded } = require("../errors.js");

/** @type {Record<string, [errno: number, words: string] | undefined>} */
const ERRNOS = {
  ENOENT: [-2, "no such file or directory"],
  EEXIST: [-17, "file already exists"],
  ENOTDIR: [-20, "not a directory"],
  EISDIR: [-21, "illegal operation on a directory"],
  EINVAL: [-22, "invalid argument"],
  ENOSPC: [-28, "no space left on device"],
  EROFS: [-30, "read-only file system (write in the current directory or in /tmp)"],
  ENAMETOOLONG: [-36, "name too long"],
  ENOTEMPTY: [-39, "directory not empty"],
};

/** Returns Buffer, which is loaded only when an operation needs it. */
const buffers = () => /** @type {any} */ (require("./buffer.js")).Buffer;
const absolute = (/** @type {string} */ path) => (path[0] === "/" ? path : `/work/${path}`);
/** Returns a bare error like the host's, which `attempt` then words. */
const failure = (/** @type {string} */ code) => coded(Error, code, code);

/**
 * Returns a path argument as a string. It may be given as a string, a Buffer or a file URL.
 * @param {any} path
 */
function pathOf(path) {
  if (path instanceof Uint8Array) path = buffers().from(path).toString();
  if (path?.protocol === "file:") path = decodeURIComponent(path.pathname);
  if (typeof path !== "string") {
    throw coded(TypeError, "ERR_INVALID_ARG_TYPE", 'The "path" argument must be a string, Buffer or URL.');
  }
  if (path.includes("\0")) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "A path must not have null bytes.");
  return path;
}

/**
 * Runs an operation on an absolute path, and words its failure as Node does.
 * @template T
 * @param {string} syscall
 * @param {unknown} given
 * @param {(path: string) => T} operation
 * @param {string} [dest]
 */
function attempt(syscall, given, operation, dest) {
  const path = pathOf(given);
  try {
    if (path === "") throw failure("ENOENT");
    return operation(absolute(path));
  } catch (/** @type {any} */ error) {
    const known = ERRNOS[error?.code];
    if (!known || error.syscall) throw error;
    const destination = dest ? ` -> '${dest}'` : "";
    const message = `${error.code}: ${known[1]}, ${syscall} '${path}'${destination}`;
    const details = { errno: known[0], code: error.code, syscall, path };
    throw Object.assign(new Error(message), details, dest && { dest });
  }
}

/**
 * Returns a path's entry, or undefined if it cannot be reached.
 * @param {string} path
 */
function find(path) {
  try {
    return host.fsStat(path);
  } catch {
    return undefined;
  }
}

module.exports = { absolute, attempt, buffers, failure, find, pathOf };
