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
    const callback = args.pop();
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
      callback(null, result);
    });
  };
}

/**
 * Makes a function that throws, and says which operations there are instead.
 * @param {string} name
 */
const missing = (name) => () => {
  const have = Object.keys(operations).join(", ");
  throw coded(
    Error,
    "ERR_NOT_SUPPORTED",
    `fs.${name} is not in this sandbox, which has whole-file operations: ${have}`,
  );
};
for (const name of ["createReadStream", "createWriteStream", "watch"]) fs[name] = missing(name);
for (const name of ["open", "opendir", "symlink", "link", "chmod", "truncate", "utimes"]) {
  const unsupported = missing(name);
  promises[name] = unsupported;
  fs[`${name}Sync`] = unsupported;
  fs[name] = unsupported;
}

module.exports = fs;
