// The locale methods of the built-in types. Each takes its receiver first.

const { requested, unsupported } = require("./options.js");

/**
 * Caches the formatters that `make` builds, since the locale methods are often called in loops. Arguments that
 * are not plain values are never cached, because they could change.
 * @template T
 * @param {(locales: any, options: any) => T} make
 * @returns {(locales: any, options: any) => T}
 */
function cached(make) {
  /**
   * A tree with a level for the locale, and for each option's name and value.
   * @type {Map<unknown, any>}
   */
  const root = new Map();
  let size = 0;
  /**
   * Adds a child to a node of the tree, and returns it. A tree that has grown too large is emptied.
   * @param {Map<unknown, any>} node
   * @param {unknown} key
   */
  function grow(node, key) {
    size++;
    if (size > 256) {
      root.clear();
      size = 0;
    }
    const child = new Map();
    node.set(key, child);
    return child;
  }
  /** @type {T} */
  let byDefault;
  return (locales, options) => {
    if (locales === undefined && options === undefined) {
      byDefault ??= make(locales, options);
      return byDefault;
    }
    // A list of one locale, or of none, is as good as the tag.
    const tag = typeof locales === "object" && locales?.length < 2 ? locales[0] : locales;
    if (typeof tag === "object") return make(locales, options);
    let node = root.get(tag) ?? grow(root, tag);
    if (options !== undefined) {
      if (options === null || Object.getPrototypeOf(options) !== Object.prototype) return make(locales, options);
      for (const name in options) {
        const value = options[name];
        if (typeof value === "object") return make(locales, options);
        node = node.get(name) ?? grow(node, name);
        node = node.get(value) ?? grow(node, value);
      }
    }
    node.made ??= make(locales, options);
    return node.made;
  };
}

const numberFormat = cached((locales, options) => require("./number.js")(locales, options));
const collator = cached((locales, options) => require("./collator.js")(locales, options));

/** @param {"any" | "date" | "time"} kind */
function dateMethod(kind) {
  const dateFormat = cached((locales, options) => require("./date.js")(locales, options, kind, true));
  return (/** @type {Date} */ date, /** @type {unknown} */ locales, /** @type {unknown} */ options) => {
    const time = Date.prototype.getTime.call(date);
    return Number.isNaN(time) ? "Invalid Date" : dateFormat(locales, options).format(time);
  };
}

/** @param {unknown} receiver */
function text(receiver) {
  if (receiver === undefined || receiver === null) throw new TypeError("String method called on null or undefined");
  return `${receiver}`;
}

/**
 * Returns the receiver as a string, unless the locale has rules of its own for changing case.
 * @param {unknown} receiver
 * @param {unknown} locales
 */
function casedText(receiver, locales) {
  const [tag = ""] = requested(locales);
  if (/^(tr|az|lt|el|hy)\b/.test(tag))
    throw unsupported(`Changing case in ${tag}`, "languages but tr, az, lt, el and hy");
  return text(receiver);
}

/** @type {Record<string, (receiver: any, a: any, b: any, c: any) => unknown>} */
const methods = {
  "Number.toLocaleString": (n, locales, options) =>
    numberFormat(locales, options).format(Number.prototype.valueOf.call(n)),
  "BigInt.toLocaleString": (n, locales, options) =>
    numberFormat(locales, options).format(BigInt.prototype.valueOf.call(n)),
  "Array.toLocaleString": (list, locales, options) =>
    Array.from({ length: list.length }, (_, i) => `${list[i]?.toLocaleString(locales, options) ?? ""}`).join(),
  "Date.toLocaleString": dateMethod("any"),
  "Date.toLocaleDateString": dateMethod("date"),
  "Date.toLocaleTimeString": dateMethod("time"),
  "String.localeCompare": (a, b, locales, options) =>
    collator(locales, options).compare(typeof a === "string" ? a : text(a), b),
  "String.toLocaleUpperCase": (s, locales) => casedText(s, locales).toUpperCase(),
  "String.toLocaleLowerCase": (s, locales) => casedText(s, locales).toLowerCase(),
};

module.exports = methods;
