// Keeps the top-level names of cells, on every engine. The rewriter (internal/js/cell) turns each declaration
// into an assignment to a global, and calls `declare` before the cell's own code. A name is then a plain
// property of globalThis, so every function of every cell sees its newest binding.
//
// This file runs after cells that may have replaced any built-in, so it captures those that it needs, and avoids
// array methods and iterators.

const global = globalThis;
const { apply, defineProperty, deleteProperty, getOwnPropertyDescriptor, setPrototypeOf } = Reflect;
const { ReferenceError, SyntaxError, TypeError } = global;

/** What the rewriter adds to the name of a top-level function's declaration. */
const HOISTED = "$hoisted";

/**
 * Returns an object that inherits nothing, so that any name is safe as a key.
 * @returns {Record<string, any>}
 */
const table = () => /** @type {any} */ ({ __proto__: null });

/** @type {Record<string, boolean>} Constants that are read-only properties. */
const readOnly = table();
/** @type {Record<string, boolean>} Names that some cell's code assigns to. */
const assigned = table();
/** @type {Record<string, PropertyDescriptor | undefined>} Names not yet initialised, with what they were before. */
const pending = table();
/** @type {Record<string, boolean>} The pending names that the cell assigns to, until it reaches their declarations. */
const unreached = table();
/** How many modules are loading. To them a pending name is as it was, since many look for a global of their own name. */
let modulesLoading = 0;

/**
 * Defines a global that a later cell can declare again.
 * @param {string} name
 * @param {PropertyDescriptor} descriptor
 */
function define(name, descriptor) {
  setPrototypeOf(descriptor, null);
  descriptor.configurable = true;
  if (!defineProperty(global, name, descriptor))
    throw new SyntaxError(`Identifier '${name}' has already been declared`);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function defineVariable(name, value) {
  readOnly[name] = false;
  define(name, { value, writable: true, enumerable: true });
}

/**
 * Defines a constant in one of two ways. A read-only property is fast, but outside strict mode an assignment to
 * it fails silently. An accessor can throw, but makes every read a call. So only the constants that some code
 * assigns to become accessors.
 * @param {string} name
 * @param {unknown} value
 */
function defineConstant(name, value) {
  readOnly[name] = !assigned[name];
  if (readOnly[name]) return define(name, { value, writable: false, enumerable: true });
  define(name, { get: () => value, set: refuseAssignment });
}

/**
 * Prepares a `let` or a `const`. The declaration has become an assignment, so the setter here is what
 * initialises the name. Until then, the name keeps the value that an earlier cell gave it.
 * @param {string} name
 * @param {typeof defineVariable} initialise
 */
function declareLexical(name, initialise) {
  const before = getOwnPropertyDescriptor(global, name);
  if (before) setPrototypeOf(before, null);
  define(name, {
    get() {
      if (before) return before.get ? apply(before.get, global, []) : before.value;
      if (modulesLoading === 0) throw tooEarly(name);
      return undefined;
    },
    set(value) {
      if (modulesLoading > 0) return;
      if (unreached[name]) {
        assignEarlier(name, before, value);
        return;
      }
      delete pending[name];
      initialise(name, value);
    },
  });
  pending[name] = before;
}

const tooEarly = (/** @type {string} */ name) => new ReferenceError(`Cannot access '${name}' before initialization`);

/**
 * Assigns to a name before its declaration, which can only mean the variable of an earlier cell.
 * @param {string} name
 * @param {PropertyDescriptor | undefined} before
 * @param {unknown} value
 */
function assignEarlier(name, before, value) {
  if (before?.set) apply(before.set, global, [value]);
  else if (before?.writable) before.value = value;
  else throw tooEarly(name);
}

/**
 * Notes that the cell has reached the declarations of some names, so that the next assignment initialises each.
 * @param {string[]} names
 */
function reach(names) {
  each(names, (name) => {
    delete unreached[name];
  });
}

/**
 * Makes a pending name an imported binding, which follows the module's variable. The rewritten import assigns to the
 * name, and that is when it takes effect.
 * @param {string} name
 * @param {() => unknown} read
 */
function bindImport(name, read) {
  reach([name]);
  define(name, {
    get: read,
    set() {
      delete pending[name];
      readOnly[name] = false;
      define(name, { get: read, set: refuseAssignment });
    },
  });
}

function refuseAssignment() {
  throw new TypeError("Assignment to constant variable.");
}

/**
 * Runs a module's code.
 * @template T
 * @param {() => T} load
 */
function whileLoading(load) {
  modulesLoading++;
  try {
    return load();
  } finally {
    modulesLoading--;
  }
}

/**
 * @param {string[]} names
 * @param {(name: string) => void} visit
 */
function each(names, visit) {
  for (let i = 0; i < names.length; i++) visit(/** @type {string} */ (names[i]));
}

/**
 * Declares a cell's names, before its code runs.
 * @param {string[]} constants
 * @param {string[]} lets
 * @param {string[]} vars
 * @param {string[]} targets the outer names that the cell assigns to, anywhere
 */
function declare(constants, lets, vars, targets) {
  const scope = /** @type {Record<string, unknown>} */ (global);
  each(targets, (name) => {
    assigned[name] = true;
    // An earlier cell's constant must now throw when it is assigned to.
    if (readOnly[name]) defineConstant(name, scope[name]);
  });
  each(constants, (name) => declareLexical(name, defineConstant));
  each(lets, (name) => declareLexical(name, defineVariable));
  each(vars, (name) => defineVariable(name, scope[name]));
  each(targets, (name) => {
    if (name in pending) unreached[name] = true;
  });
}

/**
 * Makes a top-level function a global, under the name that it had before the rewriter added HOISTED.
 * @param {string} name
 * @param {Function} declared
 */
function hoist(name, declared) {
  defineProperty(declared, "name", /** @type {any} */ ({ __proto__: null, value: name }));
  defineVariable(name, declared);
}

/** Ends a cell: each name whose declaration failed or was never reached goes back to what it was. */
function finish() {
  modulesLoading = 0; // An interrupt skips finally blocks.
  for (const name in pending) {
    const before = pending[name];
    delete pending[name];
    delete unreached[name];
    if (before) defineProperty(global, name, before);
    else deleteProperty(global, name);
  }
}

/** Makes Function.prototype.toString leave out the HOISTED suffix. */
function hideHoisting() {
  const source = Function.prototype.toString;
  const { replace } = String.prototype;
  Function.prototype.toString = {
    toString() {
      return apply(replace, apply(source, this, []), [HOISTED, ""]);
    },
  }.toString;
}

module.exports = { declare, reach, bindImport, whileLoading, hoist, finish, hideHoisting };
