// The top-level names of cells, on every engine. The rewriter turns each declaration into an
// assignment to a global, and calls `declare` first. A name is then a plain property of
// globalThis, so every function of every cell sees its newest binding.

const global = globalThis;
const { apply, defineProperty, deleteProperty, getOwnPropertyDescriptor, setPrototypeOf } = Reflect;
const { ReferenceError, SyntaxError, TypeError } = global;

/** What the rewriter adds to the name of a top-level function's declaration. */
const HOISTED = "$hoisted";

/** @returns {Record<string, any>} */
const table = () => /** @type {any} */ ({ __proto__: null });

/** @type {Record<string, boolean>} Constants that are read-only properties. */
const readOnly = table();
/** @type {Record<string, boolean>} Names that some cell's code assigns to. */
const assigned = table();
/** @type {Record<string, PropertyDescriptor | undefined>} Names not yet initialised, with what they were before. */
const pending = table();

/**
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
 * Assigning to a read-only property fails silently outside strict mode, and a setter that throws
 * makes every read a call. So only the constants that some code assigns to pay for one.
 * @param {string} name
 * @param {unknown} value
 */
function defineConstant(name, value) {
  readOnly[name] = !assigned[name];
  if (readOnly[name]) return define(name, { value, writable: false, enumerable: true });
  define(name, {
    get: () => value,
    set() {
      throw new TypeError("Assignment to constant variable.");
    },
  });
}

/**
 * Until its declaration runs, a name keeps the value that an earlier cell gave it.
 * @param {string} name
 * @param {typeof defineVariable} initialise
 */
function declareLexical(name, initialise) {
  const before = getOwnPropertyDescriptor(global, name);
  if (before) setPrototypeOf(before, null);
  define(name, {
    get() {
      if (!before) throw new ReferenceError(`Cannot access '${name}' before initialization`);
      return before.get ? apply(before.get, global, []) : before.value;
    },
    set(value) {
      delete pending[name];
      initialise(name, value);
    },
  });
  pending[name] = before;
}

/**
 * @param {string[]} names
 * @param {(name: string) => void} visit
 */
function each(names, visit) {
  for (let i = 0; i < names.length; i++) visit(/** @type {string} */ (names[i]));
}

/**
 * @param {string[]} constants
 * @param {string[]} lets
 * @param {string[]} vars
 * @param {string[]} targets the outer names that the cell assigns to, anywhere
 */
function declare(constants, lets, vars, targets) {
  const scope = /** @type {Record<string, unknown>} */ (global);
  each(targets, (name) => {
    assigned[name] = true;
    if (readOnly[name]) defineConstant(name, scope[name]);
  });
  each(constants, (name) => declareLexical(name, defineConstant));
  each(lets, (name) => declareLexical(name, defineVariable));
  each(vars, (name) => defineVariable(name, scope[name]));
}

/**
 * @param {string} name
 * @param {Function} declared
 */
function hoist(name, declared) {
  defineProperty(declared, "name", /** @type {any} */ ({ __proto__: null, value: name }));
  defineVariable(name, declared);
}

/** Puts back the names whose declarations failed or were never reached. */
function finish() {
  for (const name in pending) {
    const before = pending[name];
    delete pending[name];
    if (before) defineProperty(global, name, before);
    else deleteProperty(global, name);
  }
}

/** Keeps the rewriter's mark out of a function's source. */
function hideHoisting() {
  const source = Function.prototype.toString;
  const { replace } = String.prototype;
  Function.prototype.toString = {
    toString() {
      return apply(replace, apply(source, this, []), [HOISTED, ""]);
    },
  }.toString;
}

module.exports = { declare, hoist, finish, hideHoisting };
