// A cell's standard streams, and `display`.

const { Buffer } = require("node:buffer");
const fs = require("node:fs");
const process = require("node:process");
const { Readable, Writable } = require("node:stream");
const { toDisplay } = require("../shared/cell.js");
const { send, writeAll } = require("./channel.js");

const { RangeError, TypeError } = globalThis;
const { nextTick } = process;

const MIME_TYPE = /^(?=.{3,255}$)[\w!#$&^.+-]+\/[\w!#$&^.+-]+( *; *[\w.+-]+=([\w.+-]+|"[^"\\]*"))*$/;

/** @type {[stream: Writable & {_undestroy(): void}, write: Function][]} */
const outputs = [];
/** @type {Readable | undefined} This cell's standard input, once it has asked for that. */
let stdin;

/**
 * Replaces stdout and stderr with synchronous streams. Node's own keep state across a write, so
 * they would be stuck for good after a cell was terminated in the middle of one.
 * @param {() => boolean} muted
 */
function installStreams(muted) {
  for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
    /**
     * @param {string | Uint8Array} chunk
     * @param {BufferEncoding | Function} [encoding]
     * @param {Function} [callback]
     */
    const write = (chunk, encoding, callback) => {
      if (typeof encoding === "function") return write(chunk, undefined, encoding);
      if (muted()) return true;
      if (typeof chunk === "string") writeAll(fd, Buffer.from(chunk, encoding));
      else if (chunk?.byteLength === undefined) throw new TypeError(`${name}.write takes a string or bytes`);
      else writeAll(fd, Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength));
      if (callback) nextTick(callback, null);
      return true;
    };
    const stream = new Writable({ write }).setMaxListeners(0);
    Object.assign(stream, { fd, write });
    Object.defineProperty(process, name, { value: stream, configurable: true, enumerable: true });
    outputs.push([/** @type {any} */ (stream), write]);
  }
  Object.defineProperty(process, "stdin", { get: emptyInput, configurable: true, enumerable: true });
  keepDescriptorsOpen();
}

function emptyInput() {
  stdin ??= Object.assign(Readable.from([], { objectMode: false }), { fd: 0 });
  return stdin;
}

/** Makes closing a standard descriptor do nothing, since Node has no way to open it again. */
function keepDescriptorsOpen() {
  const { close, closeSync } = fs;
  const isStandard = (/** @type {number} */ fd) => fd === 0 || fd === 1 || fd === 2;
  Object.assign(fs, {
    closeSync: (/** @type {number} */ fd) => (isStandard(fd) ? undefined : closeSync(fd)),
    close: (/** @type {number} */ fd, /** @type {import("node:fs").NoParamCallback} */ callback = () => {}) =>
      isStandard(fd) ? nextTick(callback, null) : close(fd, callback),
  });
}

/** Undoes what a cell did to its standard streams. */
function restoreStreams() {
  stdin = undefined;
  for (const [stream, write] of outputs) {
    Object.assign(stream, { write });
    if (!stream.writable) stream._undestroy();
  }
}

/**
 * @param {import("./channel.js").Job} job
 * @returns {(data: unknown, mimeType: unknown) => void} `display`, within the job's limits
 */
function displayFor({ id, maxDisplays, maxDisplayBytes }) {
  let count = 0;
  let size = 0;
  return (value, type) => {
    const { mimeType, data } = toDisplay(value, type);
    const bytes = Buffer.from(data);
    if (!MIME_TYPE.test(mimeType))
      throw new TypeError(`"${mimeType.slice(0, 60)}" is not a MIME type such as "image/png"`);
    if (count >= maxDisplays) throw new RangeError(`a call may have at most ${maxDisplays} displays`);
    if (size + bytes.length > maxDisplayBytes)
      throw new RangeError(`a call's displays may have at most ${maxDisplayBytes} bytes`);
    count++;
    size += bytes.length;
    send({ type: "display", id, mimeType, data: bytes.toString("base64") });
  };
}

module.exports = { installStreams, restoreStreams, displayFor };
