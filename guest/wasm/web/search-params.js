// URLSearchParams.

const { coded } = require("../errors.js");
const { latin1, utf8 } = require("./codecs.js");
const { INSPECT, brand, required, wrongType } = require("./common.js");

/**
 * Converts a value to a string that has no lone surrogates.
 * @param {unknown} value
 */
const scalar = (value) => `${value}`.toWellFormed();

/**
 * Encodes a name or a value as application/x-www-form-urlencoded.
 * @param {string} text
 */
const encode = (text) =>
  encodeURIComponent(text).replace(/%20|[!'()~]/g, (c) =>
    c === "%20" ? "+" : `%${c.charCodeAt(0).toString(16).toUpperCase()}`,
  );

/** @param {string} text */
function decode(text) {
  const spaced = text.replaceAll("+", " ");
  if (!spaced.includes("%")) return spaced;
  // As Latin-1, each character stands for one byte, so escapes can be replaced before the UTF-8 is
  // decoded.
  const bytes = latin1.decode(utf8.encode(spaced));
  return utf8.decode(latin1.encode(bytes.replace(/%[0-9a-f]{2}/gi, unescape)));
}

/** @type {(query: string) => [string, string][]} */
const parse = (query) =>
  query
    .slice(query[0] === "?" ? 1 : 0)
    .split("&")
    .filter(Boolean)
    .map((pair) => {
      const at = `${pair}=`.indexOf("=");
      return [decode(pair.slice(0, at)), decode(pair.slice(at + 1))];
    });

/**
 * Loads a URL's query into its searchParams, which from then on call `changed` after each change. The class's
 * static block sets this function.
 * @type {(params: URLSearchParams, query: string, changed: () => void) => void}
 */
let attach = () => {};

class URLSearchParams {
  /** @type {[string, string][]} */
  #pairs;
  /** @type {(() => void) | undefined} */
  #changed;

  static {
    attach = (params, query, changed) => {
      params.#pairs = parse(query);
      params.#changed = changed;
    };
  }

  /** @param {any} [init] */
  constructor(init) {
    if (Object(init) !== init) {
      this.#pairs = parse(scalar(init ?? ""));
      return;
    }
    const items = init[Symbol.iterator] ? init : Object.entries(init);
    this.#pairs = Array.from(items, (/** @type {any} */ item) => {
      const pair = typeof item === "object" && item?.[Symbol.iterator] ? [...item] : [];
      if (pair.length !== 2) {
        throw coded(TypeError, "ERR_INVALID_TUPLE", "Each query pair must be an iterable [name, value] tuple");
      }
      return [scalar(pair[0]), scalar(pair[1])];
    });
  }

  get size() {
    return this.#pairs.length;
  }

  /** @param {unknown[]} args */
  append(...args) {
    required(args, "name", "value");
    this.#pairs.push([scalar(args[0]), scalar(args[1])]);
    this.#changed?.();
  }

  /** @param {unknown[]} args */
  delete(...args) {
    const matches = matcher(args);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#changed?.();
  }

  /** @param {unknown[]} args */
  get(...args) {
    return this.#pairs.find(matcher(args.slice(0, 1)))?.[1] ?? null;
  }

  /** @param {unknown[]} args */
  getAll(...args) {
    return this.#pairs.filter(matcher(args.slice(0, 1))).map((pair) => pair[1]);
  }

  /** @param {unknown[]} args */
  has(...args) {
    return this.#pairs.some(matcher(args));
  }

  /** @param {unknown[]} args */
  set(...args) {
    required(args, "name", "value");
    const [name, value] = args.map(scalar);
    const first = this.#pairs.findIndex((pair) => pair[0] === name);
    if (first < 0) {
      this.#pairs.push([name, value]);
    } else {
      this.#pairs = this.#pairs.filter((pair, i) => i <= first || pair[0] !== name);
      this.#pairs[first][1] = value;
    }
    this.#changed?.();
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    this.#changed?.();
  }

  /**
   * @param {Function} callback
   * @param {unknown} [self]
   */
  forEach(callback, self) {
    if (typeof callback !== "function") throw wrongType("callback", "of type function", callback);
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  *entries() {
    for (let i = 0; i < this.#pairs.length; i++) yield [...this.#pairs[i]];
  }

  keys() {
    return this.entries().map((pair) => pair[0]);
  }

  values() {
    return this.entries().map((pair) => pair[1]);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map(([name, value]) => `${encode(name)}=${encode(value)}`).join("&");
  }

  /**
   * @param {number} depth
   * @param {{breakLength?: number}} options
   * @param {import("./common.js").Inspect} inspect
   */
  [INSPECT](depth, options, inspect) {
    if (depth < 0) return "[Object]";
    const items = this.#pairs.map((pair) => pair.map((text) => inspect(text, options)).join(" => "));
    const line = items.join(", ");
    if (line.length > (options.breakLength ?? 80)) return `URLSearchParams {\n  ${items.join(",\n  ")} }`;
    return `URLSearchParams {${line && ` ${line} `}}`;
  }
}
brand(URLSearchParams);

/**
 * Returns a test for the pairs that have the name in `args`, and also the value if one is given.
 * @type {(args: unknown[]) => (pair: [string, string]) => boolean}
 */
function matcher(args) {
  required(args, "name");
  const name = scalar(args[0]);
  const value = args[1] === undefined ? undefined : scalar(args[1]);
  return (pair) => pair[0] === name && (value === undefined || pair[1] === value);
}

module.exports = { URLSearchParams, attach };
