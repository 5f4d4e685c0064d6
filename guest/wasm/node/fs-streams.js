// The streams of node:fs, on the descriptors of fs-descriptors.js.

const { Readable, Writable } = require("../module-names.js").stream?.() ?? {};
const { buffers } = require("./fs-paths.js");
const { setImmediate } = require("./timers.js");

const { open, read, write, close } = /** @type {any} */ (require("./fs-descriptors.js").operations);

/** @typedef {{flags?: string, encoding?: string, fd?: any, start?: number, end?: number, highWaterMark?: number, autoClose?: boolean}} Options */

/** @type {(options: Options | string | undefined) => Options} */
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));

/**
 * Does some work in a later turn, as real I/O would, and passes on its error if it has one.
 * @type {(work: () => void, callback: (error?: unknown) => void) => void}
 */
function later(work, callback) {
  setImmediate(() => {
    try {
      work();
    } catch (error) {
      callback(error);
      return;
    }
    callback();
  });
}

/**
 * Returns the members that open and close a stream's file.
 * @param {unknown} path
 * @param {Options} options
 */
function fileMembers(path, { flags, fd, autoClose }) {
  /** @type {Record<string, unknown> & ThisType<any>} */
  const members = {
    path,
    fd: fd?.fd ?? fd,
    /** @param {(error?: unknown) => void} callback */
    _construct(callback) {
      const opened = () => {
        this.fd ??= open(path, flags);
        this.emit("open", this.fd);
        this.emit("ready");
      };
      later(opened, callback);
    },
    /** @type {(error: unknown, callback: (error?: unknown) => void) => void} */
    _destroy(error, callback) {
      const closed = () => {
        if (this.fd === undefined || autoClose === false) return;
        if (typeof fd === "object") fd.closeNow();
        else close(this.fd);
      };
      later(closed, (closeError) => callback(error ?? closeError));
    },
    /** @param {() => void} [callback] */
    close(callback) {
      if (callback) this.once("close", callback);
      if (this.end) this.end();
      else this.destroy();
    },
  };
  return members;
}

/** @type {(path: unknown, options?: Options | string) => unknown} */
function createReadStream(path, given) {
  const options = { flags: "r", ...optionsOf(given) };
  const { encoding, highWaterMark = 64 << 10, start, end = Infinity } = options;
  const members = fileMembers(path, options);
  /** @this {any} */
  function readChunk(/** @type {number} */ size) {
    const chunk = buffers().alloc(Math.min(size, end + 1 - (start ?? 0) - this.bytesRead));
    let count = 0;
    const fill = () => {
      count = read(this.fd, chunk, 0, chunk.length, start === undefined ? null : start + this.bytesRead);
      this.bytesRead += count;
    };
    later(fill, (error) => (error ? this.destroy(error) : this.push(count > 0 ? chunk.subarray(0, count) : null)));
  }
  const { _construct: construct } = members;
  return Object.assign(new Readable({ encoding, highWaterMark, construct, read: readChunk }), members, {
    bytesRead: 0,
  });
}

/** @type {(path: unknown, options?: Options | string) => unknown} */
function createWriteStream(path, given) {
  const options = { flags: "w", ...optionsOf(given) };
  const { encoding: defaultEncoding, highWaterMark, start } = options;
  const members = fileMembers(path, options);
  /**
   * @this {any}
   * @param {{chunk: Uint8Array}[]} chunks
   * @param {(error?: unknown) => void} callback
   */
  function writev(chunks, callback) {
    later(() => {
      const bytes = buffers().concat(chunks.map(({ chunk }) => chunk));
      this.bytesWritten += write(
        this.fd,
        bytes,
        0,
        bytes.length,
        start === undefined ? null : start + this.bytesWritten,
      );
    }, callback);
  }
  const { _construct: construct } = members;
  return Object.assign(new Writable({ defaultEncoding, highWaterMark, construct, writev }), members, {
    bytesWritten: 0,
  });
}

module.exports = { createReadStream, createWriteStream };
