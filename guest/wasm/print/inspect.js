// util.inspect: checks its options, and starts a Printer.

const { hasOwn, keys, max, symbols } = require("../primordials.js");
const { Printer } = require("./printer.js");

/** @type {Record<string, any>} */
const defaults = {
  showHidden: false,
  depth: 2,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100,
  maxStringLength: 10000,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
};
/**
 * True until a cell reaches `inspect.defaultOptions`. Until then the defaults can be used without copying or
 * checking.
 */
let defaultsUntouched = true;

/**
 * @param {unknown} value
 * @param {any} [given] the options or, in the older form, showHidden
 * @param {number | null} [depth]
 * @param {boolean} [colors]
 * @returns {string}
 */
function inspect(value, given, depth, colors) {
  if (given === undefined && depth === undefined && defaultsUntouched)
    return new Printer(defaults, inspect).value(value, 0);
  const options = { ...defaults, ...given };
  if (typeof given === "boolean") options.showHidden = given;
  if (depth !== undefined && !hasOwn(given ?? {}, "depth")) options.depth = depth;
  if (typeof colors === "boolean") options.colors = colors;
  options.depth ??= Infinity;
  options.maxArrayLength = max(options.maxArrayLength ?? Infinity, 0);
  options.maxStringLength ??= Infinity;
  if (options.showProxy) {
    const supported = keys(defaults).filter((key) => key !== "showProxy");
    throw new TypeError(`the showProxy option is not supported; inspect has ${supported.join(", ")}`);
  }
  return new Printer(options, inspect).value(value, 0);
}

inspect.custom = symbols.custom;
Object.defineProperty(inspect, "defaultOptions", {
  get() {
    defaultsUntouched = false;
    return defaults;
  },
  /** @this {any} */
  set(options) {
    Object.assign(this.defaultOptions, options);
  },
});

module.exports = { inspect };
