// The first script. It runs once, before the base snapshot is taken, and gives the other files their `require`.
// A module stays bytecode until something requires it, which keeps the base small.
//
// A module may therefore load after a cell has replaced a global. So each one is given the original built-ins as
// parameters: see compileModule in internal/js/quickjs/boot.go.

/**
 * Returns the entry function, through which the host does everything else.
 * @param {typeof import("./host.js")} host
 * @param {Record<string, Uint8Array | undefined>} bytecode
 */
module.exports = (host, bytecode) => {
  Object.setPrototypeOf(bytecode, null);
  /** @type {Record<string, {exports: unknown} | undefined>} */
  const loaded = Object.create(null);
  loaded.host = { exports: host };
  /** @type {Record<string, boolean>} The modules that have begun to load and not finished. */
  const loading = Object.create(null);
  const builtins = Object.create(null, Object.getOwnPropertyDescriptors(globalThis));

  /** @param {string} name */
  function load(name) {
    let module = loaded[name];
    if (module) return module.exports;
    module = { exports: {} };
    loaded[name] = module;
    loading[name] = true;
    const evaluate = host.load(bytecode[name]);
    evaluate((specifier) => load(host.resolve(name, specifier)), module, builtins);
    delete loading[name];
    return module.exports;
  }

  /**
   * Forgets the modules that an interrupt left half loaded, so that the next `require` starts them afresh.
   * It runs after each cell, because an interrupt skips catch and finally blocks.
   */
  function forgetUnfinished() {
    for (const name in loading) {
      delete loading[name];
      loaded[name] = undefined;
    }
  }

  const start = /** @type {typeof import("./main.js")} */ (load("wasm/main.js"));
  // The modules that are loaded by now never load again, so the base need not keep their bytecode.
  for (const name in loaded) bytecode[name] = undefined;
  return start(forgetUnfinished);
};
