// node:fs. Each operation of fs-sync.js is offered in three forms: synchronous, with a callback, and as a
// promise.

const { coded } = require("../errors.js");
const { Dirent, Stats } = require("./fs-stats.js");
const operations = require("./fs-sync.js");
const { setImmediate } = require("./timers.js");

const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 };

/** @type {Record<string, unknown>} */
const promises = { constants };

/** @type {Record<string, unknown>} */
const fs = {
  constants,
  promises,
  Dirent,
  Stats,
  /** @type {(path: unknown, options?: any) => unknown} */
  createReadStream: (path, options) => require("./fs-streams.js").createReadStream(path, options),
  /** @type {(path: unknown, options?: any) => unknown} */
  createWriteStream: (path, options) => require("./fs-streams.js").createWriteStream(path, options),
  existsSync(/** @type {unknown} */ path) {
    try {
      return operations.stat?.(path) !== undefined;
    } catch {
      return false;
    }
  },
};

for (const [name, operation] of Object.entries(operations)) {
  fs[`${name}Sync`] = operation;
  promises[name] = async (/** @type {unknown[]} */ ...args) => {
    await new Promise((resolve) => setImmediate(resolve));
    return operation(...args);
  };
  fs[name] = (/** @type {unknown[]} */ ...args) => {
    const callback = name === "close" && args.length === 1 ? () => {} : args.pop();
    if (typeof callback !== "function") {
      throw coded(TypeError, "ERR_INVALID_ARG_TYPE", 'The "cb" argument must be of type function.');
    }
    setImmediate(() => {
      let result;
      try {
        result = operation(...args);
      } catch (error) {
        return callback(error);
      }
      // These two also give back the buffer.
      if (name === "read" || name === "write") return callback(null, result, args[1]);
      callback(null, result);
    });
  };
}

promises.open = async (/** @type {unknown} */ path, /** @type {unknown} */ flags) => {
  const { FileHandle } = require("./fs-handle.js");
  return new FileHandle(Number(operations.open?.(path, flags)));
};

/**
 * Makes a function that throws, and says which operations there are instead.
 * @param {string} name
 */
const missing = (name) => () => {
  const have = Object.keys(operations).join(", ");
  throw coded(Error, "ERR_NOT_SUPPORTED", `fs.${name} is not in this sandbox, which has streams and: ${have}`);
};
fs.watch = missing("watch");
for (const name of ["opendir", "symlink", "link", "chmod", "utimes"]) {
  const unsupported = missing(name);
  promises[name] = unsupported;
  fs[`${name}Sync`] = unsupported;
  fs[name] = unsupported;
}

module.exports = fs;
