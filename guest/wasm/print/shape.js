// Decides which parts of an object are printed.

const P = require("../primordials.js");
const entries = require("./entries.js");
const { className, errorLabel, functionLabel, inheritsFrom, stackOf, title } = require("./labels.js");

const { getPrototypeOf, list, position } = P;

/** An array longer than this shows no named properties, because finding them means listing all of its indices. */
const MAX_LENGTH_WITH_KEYS = 10000;

/**
 * Returns the keys of the properties to show.
 * @param {any} value
 * @param {boolean} hidden whether to include what is not enumerable
 * @param {number} [length] how many indices to leave out
 * @returns {PropertyKey[]}
 */
function keysOf(value, hidden, length = 0) {
  if (length > MAX_LENGTH_WITH_KEYS) return list();
  let keys = P.setPrototypeOf(hidden ? P.ownKeys(value) : P.keys(value), null);
  if (length) {
    // Indices come first among the keys, so the named ones are found by walking back from the end.
    const all = keys;
    let firstNamed = all.length;
    while (firstNamed > 0) {
      const key = all[firstNamed - 1];
      const isIndex = typeof key === "string" && `${+key >>> 0}` === key;
      if (isIndex) break;
      firstNamed--;
    }
    keys = list();
    for (let i = firstNamed; i < all.length; i++) keys[keys.length] = all[i];
  }
  if (hidden) return keys;
  const symbols = P.getOwnPropertySymbols(value);
  for (let i = 0; i < symbols.length; i++) {
    if (P.isEnumerable(value, symbols[i])) keys[keys.length] = symbols[i];
  }
  return keys;
}

/**
 * Returns the keys to show for an error. It leaves out what the stack already says, and adds the causes.
 * @param {any} error
 * @param {string} stack
 * @param {boolean} hidden
 */
function errorKeys(error, stack, hidden) {
  const all = keysOf(error, hidden);
  const keys = list();
  for (let i = 0; i < all.length; i++) {
    const key = all[i];
    const text = !hidden && (key === "name" || key === "message" || key === "stack") && error[key];
    if (typeof text !== "string" || !P.includes(stack, text)) keys[keys.length] = key;
  }
  if ("cause" in error && position(keys, "cause") < 0) keys[keys.length] = "cause";
  if (P.isArray(error.errors) && position(keys, "errors") < 0) keys[keys.length] = "errors";
  return keys;
}

/**
 * Describes how to print an object. The result has:
 * - `label`, `open` and `close`, which surround the entries;
 * - `fill`, which prints the items, if the object has any;
 * - `fields` and `keys`, the properties to show;
 * - `brief`, which stands for the whole object if it lies too deep.
 * @param {import("./printer.js").Printer} printer
 * @param {any} value
 * @param {string} kind
 * @param {number} level
 */
function shapeOf(printer, value, kind, level) {
  const hidden = printer.options.showHidden;
  const prototype = getPrototypeOf(value);
  const plain = prototype === (kind === "Array" ? P.arrayPrototype : kind === "Object" && P.objectPrototype);
  let name = plain ? kind : className(value);
  if (name === null && prototype !== null) {
    const deep = level > printer.options.depth;
    const shown = deep ? "Complex prototype" : printer.with({ depth: -1, customInspect: false }).value(prototype, 0);
    name = `Object <${shown}>`;
  }
  let tag = value[P.symbols.toStringTag];
  // A tag that will be listed among the properties is not repeated in the heading.
  const isListed = hidden ? P.hasOwn : P.isEnumerable;
  if (typeof tag !== "string" || isListed(value, P.symbols.toStringTag)) tag = "";

  /** @type {import("./entries.js").Entries | undefined} */
  let fill;
  let keys;
  let label = "";
  let open = "{";
  let close = "}";
  let type = kind;
  /**
   * Properties that are getters of the prototype, yet are shown as if they were the object's.
   * @type {string[]}
   */
  let fields = [];
  if (kind === "Array" || kind === "TypedArray" || kind === "Arguments") {
    const typed = kind === "TypedArray";
    const length = typed ? P.typedLength(value) : value.length;
    if (typed) type = P.typedName(value);
    if (kind === "Arguments") {
      open = "[Arguments] {";
    } else {
      open = name === "Array" && !tag ? "[" : `${title(name, tag, type, `(${length})`)} [`;
      close = "]";
      keys = keysOf(value, hidden, length);
      if (length) fill = typed ? entries.typedArray : entries.array;
    }
  } else if (kind === "Map" || kind === "Set") {
    const size = kind === "Map" ? P.mapSize(value) : P.setSize(value);
    open = `${title(name, tag, kind, `(${size})`)} {`;
    if (size) fill = kind === "Map" ? entries.map : entries.set;
  } else if (kind === "Map Iterator" || kind === "Set Iterator") {
    const items = entries.remaining(value, kind);
    const pairs = items !== undefined && entries.arePairs(items);
    open = pairs ? `[${P.slice(kind, 0, 3)} Entries] {` : `[${kind}] {`;
    fill = items ? entries.iterated(items, pairs) : entries.unknown;
  } else if (typeof value === "function") {
    label = printer.paint(functionLabel(value, name, tag, kind), "special");
  } else if (kind === "Error" || (kind === "Object" && !plain && inheritsFrom(P.errorPrototype, value))) {
    const stack = stackOf(value);
    keys = errorKeys(value, stack, hidden);
    label = errorLabel(value, stack, title(name, tag, "Error"), printer.margin);
  } else if (kind === "Date" || kind === "RegExp") {
    if (kind === "RegExp") label = P.regExpText(value);
    else label = P.is(P.dateTime(value), NaN) ? "Invalid Date" : P.dateText(value);
    if (name !== kind || tag) label = `${title(name, tag, kind)} ${label}`;
    label = printer.paint(label, kind === "Date" ? "date" : "regexp");
  } else if (P.unbox[kind]) {
    const inner = P.unbox[kind](value);
    keys = keysOf(value, hidden, typeof inner === "string" ? inner.length : 0);
    const shown = printer.with({ colors: false }).primitive(inner);
    const subclass = name === kind ? "" : ` (${name ?? "null prototype"})`;
    label = `[${kind}${subclass}: ${shown}]`;
    label = printer.paint(tag && tag !== name ? `${label} [${tag}]` : label, typeof inner);
  } else {
    if (kind === "Generator" || kind === "AsyncGenerator") type = "Object";
    if (name !== "Object" || tag) open = `${title(name, tag, type)} {`;
    if (kind === "Promise") fill = entries.promise;
    else if (kind === "WeakMap" || kind === "WeakSet") fill = entries.unknown;
    else if (kind === "WeakRef") fill = entries.weakRef;
    else if (kind === "DataView") fields = ["byteLength", "byteOffset", "buffer"];
    else if (kind === "ArrayBuffer" || kind === "SharedArrayBuffer") {
      fill = entries.bytes;
      fields = ["byteLength"];
    }
  }
  keys ??= keysOf(value, hidden);
  const heading = title(name, tag, type);
  const brief = name === null ? heading : `[${heading}]`;
  return { brief, close, fields, fill, keys, label, open };
}

module.exports = { shapeOf };
