// Makes `require` and `import` fit a session that lasts: a file that has changed is loaded again, and an interrupt
// leaves no module half loaded.

const { statSync } = require("node:fs");
const { createRequire, isBuiltin, Module } = require("node:module");
const { fileURLToPath } = require("node:url");
const { isModuleNamespaceObject } = require("node:util").types;
const { whileLoading } = require("../shared/bindings.js");

const { console, Object } = globalThis;
const { cache } = require;

/** @typedef {Record<string, unknown>} Namespace */

/** @type {Map<string, string>} The version of each file of the cells' own that has been loaded. */
const versions = new Map();
/** @type {string[]} The files that the outermost `require` in progress has begun to load. */
let unfinished = [];
/** Node keeps an ES module for good, so this goes in the URL of each file of the cells' own, and rises when they change. */
let generation = 0;
/** How many imports are in progress. */
let importsInProgress = 0;

const namesFile = (/** @type {string} */ specifier) => /^(\.{0,2}\/|file:)/.test(specifier);
const isOwn = (/** @type {string} */ file) => !file.includes("/node_modules/");

/** @param {string} file */
function versionOf(file) {
  try {
    const { ino, mtimeNs, size } = statSync(file, { bigint: true });
    return `${ino}-${mtimeNs}-${size}`;
  } catch {
    return "";
  }
}

function install() {
  const prototype = /** @type {{load(file: string): void, require(specifier: string): unknown}} */ (
    /** @type {unknown} */ (Module.prototype)
  );
  const { load, require: usualRequire } = prototype;
  prototype.require = function (specifier) {
    if (unfinished.length + importsInProgress === 0 && namesFile(specifier)) forgetChanged();
    return usualRequire.call(this, specifier);
  };
  prototype.load = function (file) {
    const outermost = unfinished.length === 0;
    unfinished.push(file);
    if (isOwn(file)) versions.set(file, versionOf(file));
    try {
      whileLoading(() => load.call(this, file));
    } finally {
      if (outermost) unfinished = [];
    }
  };
}

/** Forgets all of the cells' own files if one has changed, since they may load each other. */
function forgetChanged() {
  const changed = [...versions].filter(([file, version]) => versionOf(file) !== version);
  if (changed.length === 0) return;
  for (const [file] of changed) {
    if (!isModuleNamespaceObject(cache[file]?.exports)) continue;
    console.error(`${file} has changed, but require keeps an ES module as it was: use import`);
  }
  for (const file of versions.keys()) delete cache[file];
  versions.clear();
  generation++;
}

let markingImports = false;

/** Puts the generation into URLs from now on. A hook slows all loading, so it waits until a cell imports a file. */
function markImports() {
  if (markingImports) return;
  markingImports = true;
  // The types are those of Node 20, which lacks this function.
  /** @type {any} */ (Module).registerHooks({
    /** @type {(specifier: string, context: {conditions: string[]}, resolve: Function) => {url: string}} */
    resolve(specifier, context, resolve) {
      const found = resolve(specifier, context);
      const isImport = [...context.conditions].includes("import");
      if (!isImport || !found.url.startsWith("file:") || !isOwn(found.url)) return found;
      const file = fileURLToPath(found.url);
      if (!versions.has(file)) versions.set(file, versionOf(file));
      return { ...found, url: generation === 0 ? found.url : `${found.url}#${generation}` };
    },
  });
}

/**
 * Forgets what a terminated `require` had begun, since a termination skips finally blocks. Returns false if an import
 * was cut short: Node can never forget one of those.
 */
function forgetUnfinished() {
  for (const file of unfinished) delete cache[file];
  unfinished = [];
  return importsInProgress === 0;
}

/**
 * Gives a CommonJS package's members as named exports. Node finds only those that it can read from the source, which
 * for lodash is none. An ES package with no default export gets itself as that, as on wasm.
 * @param {Namespace} namespace
 */
function withMembers(namespace) {
  if (!("default" in namespace)) return Object.freeze({ __proto__: null, ...namespace, default: namespace });
  const whole = namespace.default;
  const isCommonJS = Object(whole) === whole && Object.values(cache).some((module) => module?.exports === whole);
  return isCommonJS ? Object.freeze({ __proto__: null, .../** @type {object} */ (whole), ...namespace }) : namespace;
}

/** @type {WeakMap<Namespace, Namespace>} What `withMembers` gave, so that two imports give one object. */
const widened = new WeakMap();

/**
 * Wraps a cell's `import()`.
 * @param {(specifier: string, options: unknown) => Promise<Namespace>} nodeImport
 * @param {string} filename the file that it imports from
 */
function importer(nodeImport, filename) {
  const { resolve } = createRequire(filename);

  /** @type {typeof nodeImport} Also takes a name without its extension, as `require` does. */
  async function importLeniently(specifier, options) {
    try {
      return await nodeImport(specifier, options);
    } catch (/** @type {any} */ error) {
      if (namesFile(specifier)) generation++; // Node would remember the failure, even once its cause is mended.
      if (!["ERR_MODULE_NOT_FOUND", "ERR_UNSUPPORTED_DIR_IMPORT"].includes(error?.code)) throw error;
      let file;
      try {
        file = resolve(specifier);
      } catch {
        throw error;
      }
      return nodeImport(file, options);
    }
  }

  return async (/** @type {string} */ specifier, /** @type {any} */ options) => {
    if (isBuiltin(specifier) || specifier.startsWith("data:")) return nodeImport(specifier, options);
    if (specifier.endsWith(".json")) options = { with: { type: "json", ...options?.with } };
    if (namesFile(specifier)) {
      markImports();
      forgetChanged();
    }
    importsInProgress++;
    try {
      const namespace = await importLeniently(specifier, options);
      if (namesFile(specifier)) return namespace;
      const whole = widened.get(namespace) ?? withMembers(namespace);
      widened.set(namespace, whole);
      return whole;
    } finally {
      importsInProgress--;
    }
  };
}

module.exports = { install, importer, forgetUnfinished };
