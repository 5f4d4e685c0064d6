// The built-in modules. internal/js/npm has the same names, and a test compares the two.

/** @type {Record<string, () => any>} */
module.exports = {
  assert: () => require("./node/assert.js"),
  "assert/strict": () => require("./node/assert.js").strict,
  buffer: () => require("./node/buffer.js"),
  crypto: () => require("./node/crypto.js"),
  events: () => require("./node/events.js"),
  fs: () => require("./node/fs.js"),
  "fs/promises": () => require("./node/fs.js").promises,
  module: () => ({ createRequire: require("./modules.js").createRequire }),
  os: () => require("./node/os.js"),
  path: () => require("./node/path.js"),
  perf_hooks: () => require("./node/perf-hooks.js"),
  process: () => require("./node/process.js"),
  readline: () => require("./node/readline.js"),
  "readline/promises": () => require("./node/readline.js").promises,
  stream: () => require("./modules.js").requireSource("node:stream"),
  "stream/promises": () => require("./modules.js").requireSource("node:stream").promises,
  string_decoder: () => require("./modules.js").requireSource("node:string_decoder"),
  timers: () => require("./node/timers.js"),
  "timers/promises": () => require("./node/timers-promises.js"),
  url: () => require("./node/url.js"),
  util: () => require("./node/util.js"),
  zlib: () => require("./node/zlib.js"),
};
