// The Intl object. Each constructor wraps a formatter whose code loads on first use.

const { LOCALES, match, requested, unsupported } = require("./options.js");

const intl = Object.defineProperty({}, Symbol.toStringTag, { value: "Intl", configurable: true });

/**
 * @param {object} object
 * @param {string} name
 * @param {unknown} value
 */
const define = (object, name, value) =>
  Object.defineProperty(object, name, { value, writable: true, configurable: true });

/**
 * Makes a stand-in for a function or a constructor, which throws and says what there is instead.
 * @param {string} name
 * @param {string} supported
 */
function missing(name, supported) {
  return function refuse() {
    throw unsupported(`Intl.${name}`, supported);
  };
}

/**
 * Defines one constructor of Intl, such as NumberFormat. `make` builds the formatter that does an instance's
 * work. `methods` are passed on to that formatter, and those in `lacking` throw.
 * @param {string} name
 * @param {(locales: unknown, options: unknown) => object} make
 * @param {string[]} methods
 * @param {string[]} lacking
 * @param {string} [bound] The method that works apart from its object. The three services that have one need no `new`.
 */
function service(name, make, methods, lacking, bound) {
  /** @type {WeakMap<object, any>} */
  const formatters = new WeakMap();
  /** @param {object} object */
  function formatter(object) {
    if (!formatters.has(object)) throw new TypeError(`Method of Intl.${name} called on incompatible receiver`);
    return formatters.get(object);
  }
  /**
   * @param {unknown} locales
   * @param {unknown} options
   */
  function Service(locales, options) {
    if (!new.target && !bound) throw new TypeError(`Constructor Intl.${name} requires 'new'`);
    const object = Object.create((new.target ?? Service).prototype);
    formatters.set(object, make(locales, options));
    return object;
  }
  const { prototype } = Object.defineProperty(Service, "name", { value: name });
  Object.defineProperty(prototype, Symbol.toStringTag, { value: `Intl.${name}`, configurable: true });
  for (const method of [...methods, "resolvedOptions"]) {
    define(
      prototype,
      method,
      /** @this {object} @param {unknown[]} args */ function (...args) {
        return formatter(this)[method](...args);
      },
    );
  }
  for (const method of lacking) define(prototype, method, missing(`${name}.${method}`, "one value at a time"));
  if (bound) {
    Object.defineProperty(prototype, bound, {
      get() {
        return formatter(this)[bound];
      },
      configurable: true,
    });
  }
  define(Service, "supportedLocalesOf", (/** @type {unknown} */ locales) =>
    requested(locales).filter((tag) => match(tag, bound ? LOCALES : ["en-US"])),
  );
  define(intl, name, Service);
}

const RANGES = ["formatRange", "formatRangeToParts"];
service(
  "NumberFormat",
  (locales, options) => require("./number.js")(locales, options),
  ["formatToParts"],
  RANGES,
  "format",
);
service(
  "DateTimeFormat",
  (locales, options) => require("./date.js")(locales, options),
  ["formatToParts"],
  RANGES,
  "format",
);
service("Collator", (locales, options) => require("./collator.js")(locales, options), [], [], "compare");
service(
  "PluralRules",
  (locales, options) => require("./english.js").PluralRules(locales, options),
  ["select"],
  ["selectRange"],
);
for (const name of /** @type {const} */ (["ListFormat", "RelativeTimeFormat"])) {
  service(name, (locales, options) => require("./english.js")[name](locales, options), ["format", "formatToParts"], []);
}

const present = Object.getOwnPropertyNames(intl).join(", ");
const UNSUPPORTED = [
  "DisplayNames",
  "DurationFormat",
  "Locale",
  "Segmenter",
  "getCanonicalLocales",
  "supportedValuesOf",
];
for (const name of UNSUPPORTED) {
  define(intl, name, missing(name, present));
}

module.exports = intl;
