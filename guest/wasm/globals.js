// Defines the globals that the engine lacks. Those in `lazy` load their module at first use. To add a global,
// write its module and add a line there.

const host = require("./host.js");
const { toDisplay } = require("../shared/cell.js");

const global = globalThis;
const { defineProperty, get: getProperty, getOwnPropertyDescriptor } = Reflect;

/** @type {[names: string, load: () => Record<string, unknown>][]} */
const lazy = [
  ["host HostError fetch tools ToolError", () => require("./api/client.js")],
  ["setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate", () => require("./node/timers.js")],
  ["URL URLSearchParams", () => require("./web/url.js")],
  ["TextEncoder TextDecoder", () => require("./web/encoding.js")],
  ["structuredClone", () => require("./web/clone.js")],
  ["Buffer", () => require("./node/buffer.js")],
  ["AbortController AbortSignal Event CustomEvent EventTarget", () => require("./web/events.js")],
  ["performance", () => require("./node/perf-hooks.js")],
  ["crypto", () => require("./web/crypto.js")],
  ["process", () => ({ process: require("./node/process.js") })],
  ["Intl", () => ({ Intl: require("./intl/intl.js") })],
];

/**
 * @param {string} name
 * @param {unknown} value
 */
function define(name, value) {
  const descriptor = { __proto__: null, value, writable: true, configurable: true };
  defineProperty(global, name, descriptor);
}

/**
 * Defines a global as a getter that loads the value, and then replaces itself with a plain property.
 * @param {string} name
 * @param {() => Record<string, unknown>} load
 */
function defineLazily(name, load) {
  const get = () => {
    const value = load()[name];
    // If a cell is declaring this name, the property is no longer this getter, and must be left alone.
    if (getOwnPropertyDescriptor(global, name)?.get === get) define(name, value);
    return value;
  };
  defineProperty(global, name, { get, set: (value) => define(name, value), enumerable: false, configurable: true });
}

const eager = {
  console: require("./print/console.js"),
  require: (/** @type {string} */ specifier) => require("./modules.js").requireModule(specifier),
  display(/** @type {unknown} */ content, /** @type {unknown} */ type) {
    const { mimeType, data } = toDisplay(content, type);
    host.display(mimeType, data);
  },
  global,
  module: { exports: {} },
  __dirname: "/work",
  __filename: "/work/cell.js",
};

// This makes `require.main === module` true, so that a script runs the code that it guards with that.
Object.assign(eager.require, { main: eager.module });
for (const name of ["cache", "resolve"]) {
  defineProperty(eager.require, name, { get: () => getProperty(require("./modules.js").requireModule, name) });
}
for (const [name, value] of Object.entries({ ...eager, exports: eager.module.exports })) define(name, value);
for (const [names, load] of lazy) {
  for (const name of names.split(" ")) defineLazily(name, load);
}
require("./intl/install.js");

// The hint is added to the message of a ReferenceError, so that the cell's author learns what there
// is.
const listed = ["console require display atob btoa queueMicrotask", ...lazy.map(([names]) => names)];
module.exports = { hint: `Beyond standard JavaScript, the globals are: ${listed.join(" ").replaceAll(" ", ", ")}` };
