// The `process` global, which is also node:process. It tells nothing of the host.

const host = require("../host.js");
const { coded } = require("../errors.js");
const status = require("../status.js");
const EventEmitter = /** @type {any} */ (require("./events.js"));
const { performance } = require("./perf-hooks.js");

const { queueMicrotask } = /** @type {any} */ (globalThis);

/** process.stdout or process.stderr, which can be written and piped to, and never ends. */
class Output extends EventEmitter {
  /** @param {1 | 2} fd */
  constructor(fd) {
    super();
    this.fd = fd;
    this.writable = true;
    this.restore();
  }

  /** Undoes a cell's replacement of `write`. That is bound, because code often saves it and calls it later. */
  restore() {
    this.write = write.bind(null, this.fd);
    this.removeAllListeners();
  }

  /** @param {unknown} [chunk] */
  end(chunk) {
    if (typeof chunk === "string" || chunk instanceof Uint8Array) write(this.fd, chunk);
    queueMicrotask(() => this.emit("finish"));
    return this;
  }
}

/**
 * @param {1 | 2} fd
 * @param {unknown} chunk
 * @param {unknown} [encoding]
 * @param {unknown} [callback]
 */
function write(fd, chunk, encoding, callback = encoding) {
  if (typeof chunk === "string" && typeof encoding === "string") {
    chunk = /** @type {any} */ (require("./buffer.js")).Buffer.from(chunk, encoding);
  }
  if (typeof chunk !== "string" && !(chunk instanceof Uint8Array)) {
    throw coded(TypeError, "ERR_INVALID_ARG_TYPE", 'The "chunk" argument must be a string, Buffer or Uint8Array.');
  }
  host.write(fd, chunk);
  if (typeof callback === "function") queueMicrotask(callback);
  return true;
}

const stdout = new Output(1);
const stderr = new Output(2);
/** @type {unknown} This cell's standard input, once it has asked for that. */
let stdin;

function memoryUsage() {
  const bytes = host.memoryBytes();
  return { rss: bytes, heapTotal: bytes, heapUsed: bytes, external: 0, arrayBuffers: 0 };
}

/** A cell has one processor, so this is the time that has passed. */
function cpuUsage(earlier = { user: 0 }) {
  return { user: Math.round(performance.now() * 1000) - earlier.user, system: 0 };
}

const nanoseconds = () => Math.round(performance.now() * 1e6);

function hrtime(/** @type {[number, number]} */ [seconds, nanos] = [0, 0]) {
  const elapsed = nanoseconds() - seconds * 1e9 - nanos;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(nanoseconds());

const members = {
  argv: ["node", "/work/cell.js"],
  execArgv: [],
  title: "node",
  env: /** @type {Record<string, string>} */ ({}),
  platform: "wasi",
  arch: "wasm32",
  pid: 1,
  /** It has no `node`, so that code which looks for Node does not find it. */
  versions: {},
  version: "",
  stdout,
  stderr,
  get stdin() {
    stdin ??= Object.assign(require("../module-names.js").stream?.().Readable.from([], { objectMode: false }), {
      fd: 0,
    });
    return stdin;
  },
  memoryUsage,
  cpuUsage,
  /** @type {(warning: string | Error) => void} */
  emitWarning: (warning) => void write(2, `${typeof warning === "string" ? `Warning: ${warning}` : warning}\n`),
  /** @param {string} directory */
  chdir(directory) {
    if (/^(\.|\/work|\/mnt\/data)\/?$/.test(directory)) return;
    throw coded(Error, "ERR_NOT_SUPPORTED", "process.chdir cannot leave /work in this sandbox: use longer paths");
  },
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

const process = Object.defineProperties(new EventEmitter(), Object.getOwnPropertyDescriptors(members));

status.offerUncaught = (event, thrown) => process.emit(event, thrown);
status.cleanUps.process = () => {
  // These listeners would decide how a later cell ends.
  process.removeAllListeners("uncaughtException");
  process.removeAllListeners("unhandledRejection");
  process.stdout = stdout;
  process.stderr = stderr;
  stdout.restore();
  stderr.restore();
  stdin = undefined;
};

module.exports = process;
