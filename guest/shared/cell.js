// The parts of running a cell that are the same on every engine: the object that a rewritten cell is called
// with, the report of its failure, and the arguments of `display`.

const bindings = require("./bindings.js");

// These are captured now, since a cell may overwrite the globals.
const { ArrayBuffer, JSON, Object, Uint8Array } = globalThis;
const { Error, ReferenceError, SyntaxError, TypeError, String: text } = globalThis;

/**
 * Returns the object that a rewritten cell knows as `__cell`. internal/js/cell writes the calls to it.
 * @param {(specifier: string, options?: unknown) => Promise<Record<string, unknown>>} load gives a module's namespace
 */
function cellRuntime(load) {
  bindings.hideHoisting();
  return {
    declare: bindings.declare,
    reach: bindings.reach,
    hoist: bindings.hoist,
    meta: { url: "file:///work/cell.js", filename: "/work/cell.js", dirname: "/work", main: true },
    import: async (/** @type {unknown} */ specifier, /** @type {unknown} */ options) => load(text(specifier), options),
    /**
     * Loads the module of a static import.
     * @param {string} specifier
     * @param {string[]} names the exports that must exist
     * @param {Record<string, string>} attributes
     * @param {[local: string, exported?: string][]} imports one with no export stands for the whole module
     */
    async link(specifier, names, attributes, imports) {
      const namespace = await load(specifier, { with: attributes });
      for (let i = 0; i < names.length; i++) {
        if (!(`${names[i]}` in namespace)) {
          const known = Object.keys(namespace).join(", ");
          throw new SyntaxError(`The module '${specifier}' has no export named '${names[i]}'. It has: ${known}`);
        }
      }
      for (let i = 0; i < imports.length; i++) {
        const { 0: local, 1: exported } = /** @type {[string, string?]} */ (imports[i]);
        bindings.bindImport(local, () => (exported === undefined ? namespace : namespace[exported]));
      }
      return namespace;
    },
  };
}

/**
 * Turns whatever a cell threw into the name, message and stack of its result.
 * @param {unknown} thrown
 * @param {(value: unknown) => string} inspect
 * @param {string} globals what to list when a name is missing
 */
function describeFailure(thrown, inspect, globals) {
  if (!(thrown instanceof Error)) {
    return { name: "Error", message: `Uncaught ${inspect(thrown)}`, stack: "" };
  }
  let message = text(thrown.message);
  if (thrown instanceof ReferenceError && message.endsWith(" is not defined")) message += `. ${globals}`;
  let stack = typeof thrown.stack === "string" ? thrown.stack : "";
  if (thrown.cause !== undefined) stack += `\nCaused by: ${inspect(thrown.cause)}`;
  return { name: text(thrown.name), message, stack };
}

/**
 * Checks the arguments of `display`, and works out the type if none is given.
 * @param {unknown} data
 * @param {unknown} mimeType
 * @returns {{mimeType: string, data: string | Uint8Array}}
 */
function toDisplay(data, mimeType) {
  if (data instanceof ArrayBuffer) data = new Uint8Array(data);
  if (ArrayBuffer.isView(data)) {
    if (mimeType === undefined) throw new TypeError('display(bytes, mimeType) needs a type, such as "image/png"');
    return { mimeType: text(mimeType), data: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) };
  }
  if (typeof data === "string") return { mimeType: text(mimeType ?? "text/plain"), data };
  const json = JSON.stringify(data);
  if (json === undefined) throw new TypeError("display takes a string, bytes, or a value that has a JSON form");
  return { mimeType: text(mimeType ?? "application/json"), data: json };
}

module.exports = { cellRuntime, describeFailure, toDisplay, finish: bindings.finish };
