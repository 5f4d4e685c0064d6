// The first script. It runs once, before the base snapshot is taken, and gives the
// other files a `require`. A module stays bytecode until something requires it.

/**
 * @param {typeof import("./host.js")} host
 * @param {Record<string, Uint8Array>} bytecode
 */
module.exports = (host, bytecode) => {
  Object.setPrototypeOf(bytecode, null);
  /** @type {Record<string, {exports: unknown} | undefined>} */
  const loaded = Object.create(null);
  loaded["wasm/host.js"] = { exports: host };

  /** @param {string} name */
  function load(name) {
    let module = loaded[name];
    if (module) return module.exports;
    module = loaded[name] = { exports: {} };
    try {
      host.load(bytecode[name])((specifier) => load(host.resolve(name, specifier)), module);
    } catch (error) {
      loaded[name] = undefined;
      throw error;
    }
    return module.exports;
  }
  return load("wasm/main.js");
};
