// Makes `require` and `import` fit a session that lasts: a file that has changed is loaded again, and an interrupt
// leaves no module half loaded.

const { statSync } = require("node:fs");
const { isBuiltin, Module } = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { whileLoading } = require("../shared/bindings.js");

const { Object, URL } = globalThis;
const { cache } = require;

/** @typedef {Record<string, unknown>} Namespace */

/** @type {Map<string, string>} The version of each file of the cells' own that `require` has loaded. */
const versions = new Map();
/** @type {string[]} The files that the outermost `require` in progress has begun to load. */
let unfinished = [];
/** How many imports of packages are in progress. */
let importsInProgress = 0;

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
  const prototype = /** @type {{load(file: string): void}} */ (/** @type {unknown} */ (Module.prototype));
  const { load } = prototype;
  prototype.load = function (file) {
    const outermost = unfinished.length === 0;
    unfinished.push(file);
    if (!file.includes("/node_modules/")) versions.set(file, versionOf(file));
    try {
      whileLoading(() => load.call(this, file));
    } finally {
      if (outermost) unfinished = [];
    }
  };
}

/** Forgets all of the cells' own files if one has changed, since they may require each other. */
function forgetChanged() {
  if (versions.size === 0 || [...versions].every(([file, version]) => versionOf(file) === version)) return;
  for (const file of versions.keys()) delete cache[file];
  versions.clear();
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
 * for lodash is none.
 * @param {Namespace} namespace
 */
function withMembers(namespace) {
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
 * @returns {(specifier: string, options?: any) => Promise<Namespace>}
 */
const importer = (nodeImport, filename) => async (specifier, options) => {
  if (isBuiltin(specifier) || specifier.startsWith("data:")) return nodeImport(specifier, options);
  if (specifier.endsWith(".json")) options = { with: { type: "json", ...options?.with } };
  if (/^(\.{0,2}\/|file:)/.test(specifier)) {
    // Node keeps an ES module for good, so each version of the file gets a URL of its own.
    const url = new URL(specifier, pathToFileURL(filename));
    url.hash = versionOf(fileURLToPath(url));
    return nodeImport(url.href, options);
  }
  importsInProgress++;
  try {
    const namespace = await nodeImport(specifier, options);
    const whole = widened.get(namespace) ?? withMembers(namespace);
    widened.set(namespace, whole);
    return whole;
  } finally {
    importsInProgress--;
  }
};

module.exports = { install, importer, forgetChanged, forgetUnfinished };
