// The built-in modules. providers/wasm reports the same names, and a test compares the two.

/** @type {Record<string, () => any>} */
module.exports = {
  assert: () => require("./node/assert.js"),
  "assert/strict": () => require("./node/assert.js").strict,
  buffer: () => require("./node/buffer.js"),
  crypto: () => require("./node/crypto.js"),
  events: () => require("./node/events.js"),
  fs: () => require("./node/fs.js"),
  "fs/promises": () => require("./node/fs.js").promises,
  path: () => require("./node/path.js"),
  perf_hooks: () => require("./node/perf-hooks.js"),
  process: () => require("./node/process.js"),
  timers: () => require("./node/timers.js"),
  "timers/promises": () => require("./node/timers-promises.js"),
  url: () => require("./node/url.js"),
  util: () => require("./node/util.js"),
};
