// node:os. It describes the sandbox, and tells nothing of the host.

const { performance } = require("./perf-hooks.js");

module.exports = {
  EOL: "\n",
  devNull: "/dev/null",
  arch: () => "wasm32",
  machine: () => "wasm32",
  platform: () => "wasi",
  type: () => "WASI",
  release: () => "",
  version: () => "",
  endianness: () => "LE",
  hostname: () => "sandbox",
  homedir: () => "/tmp",
  tmpdir: () => "/tmp",
  userInfo: () => ({ username: "guest", uid: -1, gid: -1, shell: null, homedir: "/tmp" }),
  uptime: () => performance.now() / 1000,
  availableParallelism: () => 1,
  networkInterfaces: () => ({}),
  loadavg: () => [0, 0, 0],
  // These are what Node gives where it cannot find out.
  cpus: () => [],
  totalmem: () => 0,
  freemem: () => 0,
};
