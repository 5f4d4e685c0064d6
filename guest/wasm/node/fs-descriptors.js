// The file operations that take a descriptor. The host knows only paths, so a descriptor is a path and a position.

const host = require("../host.js");
const { coded } = require("../errors.js");
const { attempt, buffers, failure, find } = require("./fs-paths.js");
const { Stats } = require("./fs-stats.js");

/** @typedef {{path: string, position: number, reads: boolean, writes: boolean, appends: boolean}} OpenFile */

/** @type {Map<number, OpenFile>} */
const openFiles = new Map();
let lastDescriptor = 2;

/** @type {(file: unknown, flags?: string | null) => number} */
function open(file, flags) {
  const [, kind, exclusive, plus] = /^([rwa])s?(x?)(\+?)$/.exec(flags ?? "r") ?? [];
  if (!kind) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", `The flags must be such as r, r+, w or a, not ${flags}.`);
  return attempt("open", file, (path) => {
    const exists = find(path) !== undefined;
    if (exclusive && exists) throw failure("EEXIST");
    if (kind === "r")
      host.fsStat(path); // This throws if there is no such file.
    else if (kind === "w" || !exists) host.fsWrite(path, "", false);
    const both = plus === "+";
    lastDescriptor++;
    openFiles.set(lastDescriptor, {
      path,
      position: 0,
      reads: both || kind === "r",
      writes: both || kind !== "r",
      appends: kind === "a",
    });
    return lastDescriptor;
  });
}

/**
 * Runs an operation on an open file.
 * @template T
 * @param {string} syscall
 * @param {number} fd
 * @param {(file: OpenFile) => T} operation
 */
function use(syscall, fd, operation) {
  const file = openFiles.get(fd);
  if (!file || (syscall === "read" && !file.reads) || (/write|truncate/.test(syscall) && !file.writes)) {
    throw Object.assign(new Error(`EBADF: bad file descriptor, ${syscall}`), { errno: -9, code: "EBADF", syscall });
  }
  return attempt(syscall, file.path, () => operation(file));
}

/**
 * Reads the arguments of `read` and `write`, which may also come as one object.
 * @param {ArrayBufferView} buffer
 * @param {any[]} args the offset in the buffer, the length, and the position in the file
 * @returns {{bytes: Uint8Array, at: number | undefined}} `at` is undefined for the descriptor's own position
 */
function spanOf(buffer, [offset, length, position]) {
  if (typeof offset === "object" && offset !== null) ({ offset, length, position } = offset);
  offset ??= 0;
  length ??= buffer.byteLength - offset;
  if (!(offset >= 0 && length >= 0 && offset + length <= buffer.byteLength)) {
    throw coded(RangeError, "ERR_OUT_OF_RANGE", "The offset and the length must be within the buffer.");
  }
  const at = Number(position ?? -1);
  return { bytes: new Uint8Array(buffer.buffer, buffer.byteOffset + offset, length), at: at < 0 ? undefined : at };
}

/** @type {(fd: number, buffer: ArrayBufferView, ...args: any[]) => number} */
function read(fd, buffer, ...args) {
  if (fd === 0) return 0;
  const { bytes, at } = spanOf(buffer, args);
  return use("read", fd, (file) => {
    const start = at ?? file.position;
    let count = 0;
    while (count < bytes.length) {
      const piece = host.fsReadAt(file.path, start + count, bytes.length - count);
      if (piece.length === 0) break;
      bytes.set(piece, count);
      count += piece.length;
    }
    if (at === undefined) file.position += count;
    return count;
  });
}

/** @param {number} fd */
function readRest(fd) {
  const size = fd === 0 ? 0 : use("read", fd, (file) => host.fsStat(file.path).size - file.position);
  const bytes = new Uint8Array(Math.max(size, 0));
  read(fd, bytes);
  return bytes;
}

/**
 * Returns a file's content, cut or padded with zeros to a size.
 * @type {(path: string, size: number) => Uint8Array}
 */
const resized = (path, size) => new Uint8Array(/** @type {any} */ (host.fsRead(path, false)).buffer.transfer(size));

/** @type {(fd: number, data: string | ArrayBufferView, ...args: any[]) => number} */
function write(fd, data, ...args) {
  // After a string come the position and the encoding.
  const { bytes, at } =
    typeof data === "string" ? spanOf(buffers().from(data, args[1]), [0, null, args[0]]) : spanOf(data, args);
  if (fd === 1 || fd === 2) {
    host.write(fd, bytes);
    return bytes.length;
  }
  return use("write", fd, (file) => {
    const { size } = host.fsStat(file.path);
    const start = file.appends ? size : (at ?? file.position);
    if (start === size) {
      host.fsWrite(file.path, bytes, true);
    } else {
      const content = resized(file.path, Math.max(size, start + bytes.length));
      content.set(bytes, start);
      host.fsWrite(file.path, content, false);
    }
    if (at === undefined) file.position = start + bytes.length;
    return bytes.length;
  });
}

/** @type {(path: string, size?: number) => void} */
const truncate = (path, size = 0) => host.fsWrite(path, resized(path, size), false);

/** @type {Record<string, (...args: any[]) => unknown>} */
const operations = {
  open,
  read,
  write,
  close: (fd) => (fd >= 0 && fd <= 2 ? undefined : use("close", fd, () => void openFiles.delete(fd))),
  fstat: (fd) => use("fstat", fd, (file) => new Stats(host.fsStat(file.path))),
  fsync: (fd) => use("fsync", fd, () => {}),
  ftruncate: (fd, size) => use("ftruncate", fd, (file) => truncate(file.path, size)),
  truncate: (file, size) => attempt("open", file, (path) => truncate(path, size)),
};

module.exports = { operations, readRest };
