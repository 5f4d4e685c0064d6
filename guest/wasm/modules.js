// A cell's `require` and `import`. A specifier names a built-in module, a file, or an npm package. The host has made
// every file CommonJS, and knows what each specifier in a package names.

const host = require("./host.js");
const { whileLoading } = require("../shared/bindings.js");
const { coded } = require("./errors.js");
const builtins = require("./module-names.js");
const status = require("./status.js");

/**
 * @typedef {object} Module
 * @property {string} id a file's absolute path, or the ID that the host gave a package's module
 * @property {any} exports
 * @property {boolean} loaded
 * @property {string} [digest] that of a file's content when it was loaded
 */

/** Where a cell seems to be. */
const CELL = "/work/cell.js";
const ENDINGS = ["", ".js", ".json", ".cjs", ".mjs", ".ts", "/index.js"];

/** @type {Record<string, Module | undefined>} */
const cache = Object.create(null);
/** @type {string[]} The modules that the outermost `require` in progress has begun to load. */
let unfinished = [];
/** Whether this cell has looked for files that have changed. */
let checkedFiles = false;

status.cleanUps.modules = () => {
  // An interrupt skips catch and finally blocks.
  for (let i = 0; i < unfinished.length; i++) delete cache[`${unfinished[i]}`];
  unfinished = [];
  checkedFiles = false;
};

const paths = () => require("./node/path.js");
const isFile = (/** @type {string} */ id) => id[0] === "/";
const namesFile = (/** @type {string} */ specifier) => /^(\.\.?(\/|$)|\/)/.test(specifier);
const pathOfURL = (/** @type {string} */ name) =>
  name.startsWith("file:") ? decodeURIComponent(name.replace(/^file:(\/\/)?/, "")) : name;

/** @param {string} path */
function digestOf(path) {
  try {
    return host.fileDigest(path);
  } catch {
    return undefined;
  }
}

/** @param {string} path */
function isRegularFile(path) {
  try {
    return !host.fsStat(path).directory;
  } catch {
    return false;
  }
}

/** Forgets all files if one has changed since it was loaded, as they may require each other. */
function forgetChangedFiles() {
  if (checkedFiles) return;
  checkedFiles = true;
  const loaded = Object.keys(cache).filter(isFile);
  if (loaded.every((path) => cache[path]?.digest === digestOf(path))) return;
  for (const path of loaded) delete cache[path];
}

/**
 * Returns the ID of the module that a specifier names.
 * @param {string} from the ID of the module that has the specifier
 * @param {string} specifier
 */
function resolve(from, specifier) {
  const path = pathOfURL(specifier);
  if (isFile(from) && namesFile(path)) {
    const stem = paths().resolve(paths().dirname(from), path);
    const found = ENDINGS.map((ending) => stem + ending).find(isRegularFile);
    if (found) return found;
    throw coded(Error, "MODULE_NOT_FOUND", `Cannot find module '${specifier}': there is no file ${stem}`);
  }
  const id = host.packageResolve(isFile(from) ? "" : from, specifier);
  if (id) return id;
  const packages = host.packageNames();
  throw coded(
    Error,
    "MODULE_NOT_FOUND",
    `Cannot find module '${specifier}'. Nothing can be installed. ` +
      `${packages ? `The packages are: ${packages}.` : "This sandbox has no packages."} ` +
      `The built-in modules are: ${Object.keys(builtins).join(", ")}`,
  );
}

/** @param {Module} module */
function evaluate(module) {
  const { id } = module;
  if (isFile(id)) module.digest = host.fileDigest(id);
  if (isFile(id) && id.endsWith(".json")) {
    module.exports = parseJSON(id);
    return;
  }
  const filename = isFile(id) ? id : `/node_modules/${id}`;
  const dirname = filename.slice(0, filename.lastIndexOf("/"));
  const meta = { url: `file://${filename}`, filename, dirname, main: false };
  const wrapper = isFile(id) ? host.fileCompile(id) : host.packageCompile(id);
  const code = wrapper(module.exports, requireIn(id), module, filename, dirname, meta);
  whileLoading(() => code.call(module.exports));
}

/** @param {string} path */
function parseJSON(path) {
  const text = `${require("./node/fs-sync.js").readFile?.(path, "utf8")}`;
  try {
    return JSON.parse(text.replace(/^\ufeff/, ""));
  } catch (error) {
    throw new SyntaxError(`${path}: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * Returns a module's exports, and runs it if this is its first use.
 * @param {string} id
 */
function load(id) {
  if (isFile(id)) forgetChangedFiles();
  const known = cache[id];
  if (known) return known.exports;
  const module = { id, exports: {}, loaded: false };
  const outermost = unfinished.length === 0;
  cache[id] = module;
  unfinished.push(id);
  try {
    evaluate(module);
  } catch (error) {
    delete cache[id];
    throw error;
  } finally {
    if (outermost) unfinished = [];
  }
  module.loaded = true;
  return module.exports;
}

/**
 * Makes the `require` of one module.
 * @param {string} from its ID
 */
function requireIn(from) {
  /** @param {string} specifier */
  function requireModule(specifier) {
    const name = String(specifier).replace(/^node:/, "");
    const builtin = Object.hasOwn(builtins, name) ? builtins[name] : undefined;
    return builtin ? builtin() : load(resolve(from, String(specifier)));
  }
  requireModule.resolve = (/** @type {string} */ specifier) => resolve(from, specifier);
  requireModule.cache = cache;
  return requireModule;
}

const requireModule = requireIn(CELL);

/** @param {unknown} filename a path or a file URL */
const createRequire = (filename) => requireIn(paths().resolve(pathOfURL(`${filename}`)));

/**
 * Loads the npm package that is behind a built-in module.
 * @param {string} name
 */
function requireSource(name) {
  const id = host.packageResolve("", name);
  if (id) return load(id);
  throw coded(Error, "MODULE_NOT_FOUND", `${name} needs plimsoll's npm packages, which this sandbox's host lacks`);
}

/**
 * Each module's namespace, by its exports, so that importing it twice gives the same object.
 * @type {WeakMap<object, Record<string, unknown>>}
 */
const namespaces = new WeakMap();

/**
 * @param {any} exports
 * @param {boolean} isPackage a package with no default export gets itself as that, since code often expects it
 */
function namespaceOf(exports, isPackage) {
  if (!exports.__esModule) return Object.freeze({ __proto__: null, ...exports, default: exports });
  // These exports are getters, which follow the module's variables.
  const members = Object.getOwnPropertyDescriptors(exports);
  return Object.freeze(Object.create(null, { ...(isPackage && { default: { value: exports } }), ...members }));
}

/** @param {string} specifier */
function importModule(specifier) {
  const exports = requireModule(specifier);
  const hasMembers = Object(exports) === exports && !specifier.endsWith(".json");
  if (!hasMembers) return Object.freeze({ __proto__: null, default: exports });
  const namespace = namespaces.get(exports) ?? namespaceOf(exports, !namesFile(pathOfURL(specifier)));
  namespaces.set(exports, namespace);
  return namespace;
}

module.exports = { requireModule, importModule, createRequire, requireSource };
