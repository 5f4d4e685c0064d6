// Evaluates cells. To `require`, `import()` and `__filename`, each cell appears to be the CommonJS
// module cell.js in the work directory.

const { createRequire, Module } = require("node:module");
const process = require("node:process");
const vm = require("node:vm");
const { cellRuntime } = require("../shared/cell.js");
const modules = require("./modules.js");

const { Script } = vm;
const dirname = process.cwd();
const filename = `${dirname}/cell.js`;

const importModuleDynamically = vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
// This function is compiled under the cell's file name, so that its imports resolve from the work directory.
const importScript = new Script("(name, options) => import(name, options)", { filename, importModuleDynamically });
const runtime = cellRuntime(modules.importer(importScript.runInThisContext(), filename));

/** @param {(data: unknown, mimeType?: unknown) => void} display */
function installGlobals(display) {
  const main = Object.assign(new Module("."), { filename, path: dirname });
  process.mainModule = main;
  modules.install();
  process.argv[1] = filename;
  main.require = createRequire(filename);
  const names = { display, module: main, exports: main.exports, require: main.require };
  for (const [name, value] of Object.entries({ ...names, __dirname: dirname, __filename: filename }))
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

/**
 * Runs a cell. The supervisor has rewritten its source as an async function, with one line added at the top.
 * @param {import("./channel.js").Job} job
 * @returns {Promise<unknown>} the cell's value
 */
function evaluate({ source, filename }) {
  let script;
  try {
    script = new Script(source, { filename, lineOffset: -1 });
  } catch (thrown) {
    // Node puts the place first, and then quotes the rewritten line, which the author never saw.
    const error = /** @type {Error} */ (thrown);
    const place = error.stack?.split("\n", 1)[0];
    if (place?.startsWith(filename)) error.stack = `${error}\n    at ${place}`;
    throw error;
  }
  return script.runInThisContext({ displayErrors: false })(runtime);
}

module.exports = { filename, installGlobals, evaluate };
