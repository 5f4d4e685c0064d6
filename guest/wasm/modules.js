// Resolves the specifiers of a cell's `require` and `import`. Only the built-in modules can be found.

const { coded } = require("./errors.js");
const names = require("./module-names.js");

/** @param {string} specifier */
function requireModule(specifier) {
  const name = String(specifier).replace(/^node:/, "");
  const load = Object.hasOwn(names, name) ? names[name] : undefined;
  if (load) return load();
  throw coded(
    Error,
    "MODULE_NOT_FOUND",
    `Cannot find module '${specifier}'. This sandbox has no packages, and loads no code from files. ` +
      `Its modules are: ${Object.keys(names).join(", ")}`,
  );
}

/**
 * Each module's namespace, by its exports, so that importing it twice gives the same object.
 * @type {Map<unknown, Record<string, unknown>>}
 */
const namespaces = new Map();

/** @param {string} specifier */
function importModule(specifier) {
  const exports = requireModule(specifier);
  const namespace = namespaces.get(exports) ?? Object.freeze({ __proto__: null, ...exports, default: exports });
  namespaces.set(exports, namespace);
  return namespace;
}

module.exports = { requireModule, importModule };
