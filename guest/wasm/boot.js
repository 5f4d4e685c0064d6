// The first script. It runs once, before the base snapshot is taken, and gives the
// other files a `require`. A module stays bytecode until something requires it.

/**
 * @param {typeof import("./host.js")} host
 * @param {Record<string, Uint8Array | undefined>} bytecode
 */
module.exports = (host, bytecode) => {
  Object.setPrototypeOf(bytecode, null);
  /** @type {Record<string, {exports: unknown} | undefined>} */
  const loaded = Object.create(null);
  loaded.host = { exports: host };
  const builtins = Object.create(null, Object.getOwnPropertyDescriptors(globalThis));

  /** @param {string} name */
  function load(name) {
    let module = loaded[name];
    if (module) return module.exports;
    module = loaded[name] = { exports: {} };
    loading[name] = true;
    host.load(bytecode[name])((specifier) => load(host.resolve(name, specifier)), module, builtins);
    delete loading[name];
    return module.exports;
  }

  // An interrupt skips catch blocks, so what it left half loaded is forgotten later.
  /** @type {Record<string, boolean>} */
  const loading = Object.create(null);
  function forgetUnfinished() {
    for (const name in loading) {
      delete loading[name];
      loaded[name] = undefined;
    }
  }

  const start = /** @type {typeof import("./main.js")} */ (load("wasm/main.js"));
  for (const name in loaded) bytecode[name] = undefined;
  return start(forgetUnfinished);
};
