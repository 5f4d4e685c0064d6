// Deep equality, strict and loose, by the rules of node:assert.

const { unbox } = require("../primordials.js");
const { kindOf } = require("../print/kind.js");

/** @typedef {(a: any, b: any) => boolean} Same */

/** @type {(value: unknown) => boolean} */
const isComposite = (value) => typeof value === "object" && value !== null;

/** @type {Same} */
// biome-ignore lint/suspicious/noDoubleEquals: this is what loose means.
const looselyEqual = (a, b) => a == b || Object.is(a, b);

/**
 * @param {object} value
 * @param {boolean} strict
 */
function keysOf(value, strict) {
  const symbols = strict ? Object.getOwnPropertySymbols(value) : [];
  return [...Object.keys(value), ...symbols.filter((symbol) => hasEnumerable(value, symbol))];
}

/**
 * @param {object} value
 * @param {PropertyKey} key
 */
const hasEnumerable = (value, key) => Object.prototype.propertyIsEnumerable.call(value, key);

/** @param {any} value */
const bytesOf = (value) =>
  ArrayBuffer.isView(value) ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : new Uint8Array(value);

/**
 * @param {Uint8Array} a
 * @param {Uint8Array} b
 * @param {Same} same
 */
const sameItems = (a, b, same) => a.length === b.length && a.every((item, i) => same(item, b[i]));

/**
 * Pairs off the entries of two Maps or two Sets, in any order.
 * @param {any} a
 * @param {any} b
 * @param {Same} same
 */
function sameEntries(a, b, same) {
  if (a.size !== b.size) return false;
  /**
   * Makes a filter for the entries that a plain look-up in `other` does not match. Only those need a search.
   * @type {(other: any) => (entry: any[]) => boolean}
   */
  const notIn = (other) => (entry) => !other.has(entry[0]) || (other.get && !same(entry[1], other.get(entry[0])));
  const unmatched = [...b.entries()].filter(notIn(a)).reverse();
  return [...a.entries()].filter(notIn(b)).every(([key, value]) => {
    const at = unmatched.findLastIndex((entry) => same(key, entry[0]) && (!a.get || same(value, entry[1])));
    if (at < 0) return false;
    unmatched.splice(at, 1);
    return true;
  });
}

/**
 * Compares what two objects of one kind hold besides their enumerable properties.
 * @param {any} a
 * @param {any} b
 * @param {string} kind
 * @param {Same} same
 */
function sameInside(a, b, kind, same) {
  switch (kind) {
    case "Array":
      return a.length === b.length;
    case "Date":
      return Object.is(a.getTime(), b.getTime());
    case "RegExp":
      return a.source === b.source && a.flags === b.flags && a.lastIndex === b.lastIndex;
    case "Error":
      return ["name", "message", "cause", "errors"].every((key) => same(a[key], b[key]));
    case "Map":
    case "Set":
      return sameEntries(a, b, same);
    case "TypedArray":
      return sameItems(a, b, same);
    case "ArrayBuffer":
    case "SharedArrayBuffer":
    case "DataView":
      return sameItems(bytesOf(a), bytesOf(b), Object.is);
    case "WeakMap":
    case "WeakSet":
    case "Promise":
      return false;
  }
  if (unbox[kind]) return Object.is(unbox[kind](a), unbox[kind](b));
  return !["URL", "URLSearchParams"].includes(a[Symbol.toStringTag]) || `${a}` === `${b}`;
}

/**
 * Is `kindOf`, except that a proxy counts as the array, error or object that it acts like.
 * @param {unknown} value
 */
function apparentKind(value) {
  if (Array.isArray(value)) return "Array";
  const kind = kindOf(value);
  if (kind !== "Proxy" && kind !== "Object") return kind;
  return value instanceof Error ? "Error" : "Object";
}

/**
 * @param {unknown} actual
 * @param {unknown} expected
 * @param {boolean} strict
 */
function deepEqual(actual, expected, strict) {
  /**
   * The pairs that are being compared. Meeting one again closes a cycle on both sides.
   * @type {Map<object, object[]>}
   */
  const open = new Map();
  const { toString: tagOf } = Object.prototype;

  /** @type {Same} */
  function same(a, b) {
    if (Object.is(a, b)) return true;
    if (!isComposite(a) || !isComposite(b)) {
      return !strict && !isComposite(a) && !isComposite(b) && looselyEqual(a, b);
    }
    if (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
    const kind = apparentKind(a);
    if (kind !== apparentKind(b) || tagOf.call(a) !== tagOf.call(b)) return false;
    const partners = open.get(a) ?? [];
    if (partners.includes(b)) return true;
    const keys = keysOf(a, strict);
    if (keys.length !== keysOf(b, strict).length) return false;
    open.set(a, [...partners, b]);
    let equal = sameInside(a, b, kind, same);
    // A typed array's indices are its first keys, and have been compared already.
    const firstKey = kind === "TypedArray" ? a.length : 0;
    for (let i = firstKey; equal && i < keys.length; i++) {
      equal = hasEnumerable(b, keys[i]) && same(a[keys[i]], b[keys[i]]);
    }
    open.set(a, partners);
    return equal;
  }
  return same(actual, expected);
}

module.exports = { deepEqual, looselyEqual };
