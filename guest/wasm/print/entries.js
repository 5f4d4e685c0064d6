// Prints what an object holds apart from its named properties: an array's items, a Map's pairs, a promise's
// result and so on. Each function of the type Entries appends one string to `out` for each entry.
//
// `out[out.length] = x` stands for `out.push(x)` in this folder, since a cell may have replaced `push`.

const host = require("../host.js");
const P = require("../primordials.js");
const { layout } = require("./layout.js");
const { counted } = require("./text.js");

const { hasOwn, list, min } = P;

// These are results of host.promiseState.
const PENDING = 0;
const REJECTED = 2;

/** @typedef {(printer: import("./printer.js").Printer, value: any, level: number, out: string[]) => void} Entries */

/**
 * Adds the note for entries that were left out, if there are any.
 * @param {string[]} out
 * @param {number} count
 */
function more(out, count) {
  if (count > 0) out[out.length] = `... ${counted(count, "more item")}`;
}

/** @type {Entries} */
function array(printer, value, level, out) {
  const { length } = value;
  let keys;
  let cursor = 0;
  let index = 0;
  while (index < length && out.length < printer.options.maxArrayLength) {
    if (hasOwn(value, index)) {
      out[out.length] = printer.slot(value, index, level, 2);
      index++;
      continue;
    }
    // A hole may be billions of items long, so its end is found from the keys, not by counting.
    keys ??= P.keys(value);
    while (cursor < keys.length && +keys[cursor] <= index) cursor++;
    const end = cursor < keys.length && +keys[cursor] < length ? +keys[cursor] : length;
    out[out.length] = printer.paint(`<${counted(end - index, "empty item")}>`, "undefined");
    index = end;
  }
  more(out, length - index);
}

/** @type {Entries} */
function typedArray(printer, value, _level, out) {
  const length = P.typedLength(value);
  const shown = min(length, printer.options.maxArrayLength);
  for (let i = 0; i < shown; i++) out[i] = printer.primitive(value[i]);
  more(out, length - shown);
}

/** @type {Entries} */
function set(printer, value, level, out) {
  const size = P.setSize(value);
  const iterator = P.setValues(value);
  while (out.length < min(size, printer.options.maxArrayLength))
    out[out.length] = printer.nested(P.setNext(iterator).value, level, 2);
  more(out, size - out.length);
}

/** @type {Entries} */
function map(printer, value, level, out) {
  const size = P.mapSize(value);
  const iterator = P.mapEntries(value);
  while (out.length < min(size, printer.options.maxArrayLength)) {
    const pair = P.mapNext(iterator).value;
    if (!pair) break;
    out[out.length] = `${printer.nested(pair[0], level, 2)} => ${printer.nested(pair[1], level, 2)}`;
  }
  more(out, size - out.length);
}

/**
 * The iterators that `remaining` has drained, each with its items and how many of them have been replayed.
 * @type {WeakMap<object, {items: unknown[], at: number}>}
 */
const drained = new P.SafeWeakMap();

/**
 * Returns the items that a Map's or a Set's iterator has yet to give, or undefined if the iterator is frozen.
 * The engine cannot look ahead, so this drains the iterator, and gives it a `next` of its own that replays the
 * items.
 * @param {object} iterator
 * @param {string} kind
 */
function remaining(iterator, kind) {
  const advance = kind === "Map Iterator" ? P.mapNext : P.setNext;
  let queue = P.weakGet(drained, iterator);
  if (!queue) {
    queue = { items: list(), at: 0 };
    const next = () =>
      queue.at < queue.items.length ? { value: queue.items[queue.at++], done: false } : advance(iterator);
    const descriptor = P.setPrototypeOf({ value: next, writable: true, configurable: true }, null);
    if (!P.tryDefine(iterator, "next", descriptor)) return;
    P.weakSet(drained, iterator, queue);
    for (let step = advance(iterator); !step.done; step = advance(iterator))
      queue.items[queue.items.length] = step.value;
  }
  const items = list();
  for (let i = queue.at; i < queue.items.length; i++) items[items.length] = queue.items[i];
  return items;
}

/**
 * Reports whether an iterator's items look like those of `entries()`.
 * @param {any[]} items
 */
function arePairs(items) {
  for (let i = 0; i < items.length; i++) {
    if (!P.isArray(items[i]) || items[i].length !== 2) return false;
  }
  return items.length > 0;
}

/**
 * Returns the Entries for an iterator's items.
 * @param {any[]} items
 * @param {boolean} pairs
 * @returns {Entries}
 */
const iterated = (items, pairs) => (printer, _value, level, out) => {
  for (let i = 0; i < min(items.length, printer.options.maxArrayLength); i++) {
    if (!pairs) {
      out[i] = printer.nested(items[i], level, 2);
    } else {
      printer.margin += 2;
      const both = [printer.value(items[i][0], level), printer.value(items[i][1], level)];
      out[i] = layout(printer, both, "", "[", "]", 0);
      printer.margin -= 2;
    }
  }
  more(out, items.length - out.length);
};

/** @type {Entries} */
function bytes(printer, value, _level, out) {
  if (value.detached) {
    out[0] = printer.paint("(detached)", "special");
    return;
  }
  const view = new P.Bytes(value);
  const length = P.typedLength(view);
  const hex = list();
  while (hex.length < min(length, printer.options.maxArrayLength))
    hex[hex.length] = P.padStart(P.toRadix(view[hex.length], 16), 2, "0");
  const omitted = length > hex.length ? ` ... ${counted(length - hex.length, "more byte")}` : "";
  out[0] = `${printer.paint("[Uint8Contents]", "special")}: <${P.join(hex, " ")}${omitted}>`;
}

/** @type {Entries} */
function promise(printer, value, level, out) {
  const state = host.promiseState(value);
  if (state === PENDING) {
    out[0] = printer.paint("<pending>", "special");
    return;
  }
  const result = printer.nested(host.promiseResult(value), level, 2);
  out[0] = state === REJECTED ? `${printer.paint("<rejected>", "special")} ${result}` : result;
}

/** @type {Entries} */
function unknown(printer, _value, _level, out) {
  out[0] = printer.paint("<items unknown>", "special");
}

/** @type {Entries} */
function weakRef(printer, value, level, out) {
  out[0] = printer.nested(P.deref(value), level, 2);
}

module.exports = { arePairs, array, bytes, iterated, map, promise, remaining, set, typedArray, unknown, weakRef };
