// The FileHandle that `open` of node:fs/promises gives.

const { buffers } = require("./fs-paths.js");

const operations = /** @type {any} */ (require("./fs-sync.js"));

class FileHandle {
  /** @param {number} fd */
  constructor(fd) {
    this.fd = fd;
  }

  /** @type {(buffer?: any, ...args: unknown[]) => Promise<unknown>} */
  async read(buffer, ...args) {
    if (!ArrayBuffer.isView(buffer)) return this.read(buffer?.buffer ?? buffers().alloc(16 << 10), buffer);
    return { bytesRead: operations.read(this.fd, buffer, ...args), buffer };
  }

  /** @type {(buffer: unknown, ...args: unknown[]) => Promise<unknown>} */
  async write(buffer, ...args) {
    return { bytesWritten: operations.write(this.fd, buffer, ...args), buffer };
  }

  /** @param {object} [options] */
  createReadStream(options) {
    return require("./fs-streams.js").createReadStream(undefined, { ...options, fd: this });
  }

  /** @param {object} [options] */
  createWriteStream(options) {
    return require("./fs-streams.js").createWriteStream(undefined, { ...options, fd: this });
  }

  /** @param {object} [options] */
  readLines(options) {
    return require("./readline.js").createInterface({ input: this.createReadStream(options) });
  }

  /** Closes the file, unless that has been done. A stream of the handle's calls it. */
  closeNow() {
    if (this.fd >= 0) operations.close(this.fd);
    this.fd = -1;
  }

  async close() {
    this.closeNow();
  }
}

const simpleMethods = {
  readFile: operations.readFile,
  writeFile: operations.writeFile,
  appendFile: operations.appendFile,
  stat: operations.fstat,
  sync: operations.fsync,
  truncate: operations.ftruncate,
};
for (const [name, operation] of Object.entries(simpleMethods)) {
  Object.assign(FileHandle.prototype, {
    /** @type {(this: FileHandle, ...args: unknown[]) => Promise<unknown>} */
    async [name](...args) {
      return operation(this.fd, ...args);
    },
  });
}

module.exports = { FileHandle };
