// Turns the arguments of an API call into a request message. Nothing here is a security check: the broker makes
// all of those.

const { Array, ArrayBuffer, Date, JSON, Object, String } = require("./builtins.js");
const { RangeError, Symbol, TypeError, Uint8Array, encodeURIComponent } = require("./builtins.js");
const { stringifyExact } = require("./json.js");

/**
 * @typedef {import("./calls.js").Content} Content
 * @typedef {object} Options
 * @property {unknown} [body]
 * @property {unknown} [query]
 * @property {unknown} [headers]
 * @property {unknown} [files]
 * @property {unknown} [saveTo]
 * @property {import("./calls.js").Signal | null} [signal]
 */

/** The same as MaxRequest in internal/hostapi/hostcall. */
const MAX_MESSAGE = 8 << 20;
/**
 * Matches what a URL may not have as it is. That includes "#", because dropping what follows it, as a browser
 * does, would name another resource.
 */
const NEEDS_ESCAPE = /(?:[^!$-;=?-\]_a-z|~]|%(?![\da-fA-F]{2}))+/g;
/** Matches any character that a URL or a JSON string might have to escape. */
const SPECIAL = /[^!$&-;=?-[\]_a-z|~]/;
/** The string tags of bodies that JSON.stringify would silently turn into "{}". */
const UNSENDABLE = ["Blob", "File", "ReadableStream", "Promise"];

const escaped = (/** @type {string} */ text) => encodeURIComponent(text.toWellFormed());
const tagOf = (/** @type {any} */ value) => value[Symbol.toStringTag];

/**
 * Returns the entries of a Map, a list of pairs or a plain object.
 * @type {(value: any) => [unknown, unknown][]}
 */
const pairs = (value) => (value[Symbol.iterator] ? Array.from(value) : Object.entries(value));

/** @param {unknown} query */
function encodeQuery(query) {
  if (typeof query === "string") return query.replace(/^\?/, "").replace(NEEDS_ESCAPE, escaped);
  let encoded = "";
  for (const [name, values] of pairs(query)) {
    for (const value of Array.isArray(values) ? values : [values]) {
      if (value === undefined || value === null) continue;
      const text = value instanceof Date ? value.toISOString() : String(value);
      if (typeof value === "object" && text === "[object Object]")
        throw new TypeError(`The query parameter "${name}" is an object: give a string, a number or a list of them`);
      if (encoded) encoded += "&";
      encoded += `${escaped(String(name))}=${escaped(text)}`;
    }
  }
  return encoded;
}

/**
 * Returns a body's content, and the content type that it has unless the caller gives one.
 * @param {unknown} body
 * @returns {{content: Content, type: string}}
 */
function encodeBody(body) {
  if (typeof body === "string") return { content: body, type: "text/plain;charset=UTF-8" };
  if (body instanceof ArrayBuffer) body = new Uint8Array(body);
  if (ArrayBuffer.isView(body))
    return { content: new Uint8Array(body.buffer, body.byteOffset, body.byteLength), type: "application/octet-stream" };
  const tag = tagOf(body);
  if (tag === "URLSearchParams") return { content: String(body), type: "application/x-www-form-urlencoded" };
  const content = tag && UNSENDABLE.includes(tag) ? undefined : stringifyExact(body);
  if (content !== undefined) return { content, type: "application/json" };
  throw new TypeError(`A body is a string, bytes, URLSearchParams or a value for JSON, not a ${tag ?? typeof body}`);
}

/**
 * @param {string | undefined} grant
 * @param {string} method
 * @param {unknown} target
 * @param {Options} options
 * @param {{save?: true | undefined, parts?: object[] | undefined}} [more] the rest of the message's header
 */
function encodeRequest(grant, method, target, { body, query, headers: given }, more) {
  if (typeof target !== "string") throw new TypeError(`A path is a string such as "/orders", not ${typeof target}`);
  const special = SPECIAL.test(target);
  let path = special ? target.replace(NEEDS_ESCAPE, escaped) : target;
  const search = query ? encodeQuery(query) : "";
  if (search) path += (path.includes("?") ? "&" : "?") + search;
  // A plain GET is the commonest call, and on wasm the general steps below would take a fifth of its time.
  const needsNoEscaping = !special && typeof query !== "string";
  const hasOnlyPath = grant === undefined && !given && body === undefined && !more;
  if (method === "GET" && needsNoEscaping && hasOnlyPath) {
    return { method, path, header: `{"method":"GET","path":"${path}"}\n`, body: "" };
  }

  /** @type {Record<string, string> | undefined} */
  let headers;
  for (const [name, value] of given ? pairs(given) : []) {
    headers ??= {};
    if (value !== undefined && value !== null) headers[String(name).toLowerCase()] = String(value);
  }
  const encoded = body === undefined || body === null ? undefined : encodeBody(body);
  if (encoded) headers = { "content-type": encoded.type, ...headers };
  const header = `${JSON.stringify({ grant, method, path, headers, ...more })}\n`;
  return { method, path, header, body: encoded?.content ?? "" };
}

/** @param {number} bytes the length of a whole message */
function checkSize(bytes) {
  if (bytes > MAX_MESSAGE) throw new RangeError(`a request may have at most ${MAX_MESSAGE} bytes, not ${bytes}`);
}

module.exports = { encodeRequest, checkSize, pairs };
