// The `process` global, which is also node:process. It tells nothing of the host.

const host = require("../host.js");
const { coded } = require("../errors.js");
const status = require("../status.js");
const { performance } = require("./perf-hooks.js");

const { queueMicrotask } = /** @type {any} */ (globalThis);

/**
 * Makes process.stdout or process.stderr, which can only be written to.
 * @param {1 | 2} fd
 */
const stream = (fd) => ({
  fd,
  /**
   * @param {unknown} chunk
   * @param {unknown} [encoding]
   * @param {unknown} [callback]
   */
  write(chunk, encoding, callback = encoding) {
    if (typeof chunk === "string" && typeof encoding === "string") {
      chunk = /** @type {any} */ (require("./buffer.js")).Buffer.from(chunk, encoding);
    }
    if (typeof chunk !== "string" && !(chunk instanceof Uint8Array)) {
      throw coded(TypeError, "ERR_INVALID_ARG_TYPE", 'The "chunk" argument must be a string, Buffer or Uint8Array.');
    }
    host.write(fd, chunk);
    if (typeof callback === "function") queueMicrotask(callback);
    return true;
  },
});

const nanoseconds = () => Math.round(performance.now() * 1e6);

function hrtime(/** @type {[number, number]} */ [seconds, nanos] = [0, 0]) {
  const elapsed = nanoseconds() - seconds * 1e9 - nanos;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(nanoseconds());

module.exports = {
  argv: ["node", "/work/cell.js"],
  env: /** @type {Record<string, string>} */ ({}),
  platform: "wasi",
  arch: "wasm32",
  pid: 1,
  /** It has no `node`, so that code which looks for Node does not find it. */
  versions: {},
  stdout: stream(1),
  stderr: stream(2),
  cwd: () => "/work",
  hrtime,
  uptime: () => performance.now() / 1000,
  /** @type {(callback: (...args: unknown[]) => void, ...args: unknown[]) => void} */
  nextTick: (callback, ...args) => queueMicrotask(() => callback(...args)),
  exit(code = status.exitCode ?? 0) {
    host.exit(Number(code));
    for (;;); // The host interrupts this at once, past every catch and finally.
  },
  get exitCode() {
    return status.exitCode;
  },
  set exitCode(code) {
    status.exitCode = code;
  },
};
