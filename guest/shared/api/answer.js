// Decodes the body of an API call's answer, and its Link header.

const { JSON } = require("./builtins.js");

/**
 * @typedef {import("./calls.js").Content} Content
 * @typedef {{encode(text: string): Uint8Array, decode(bytes: Uint8Array): string}} UTF8
 */

const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](xml|yaml|javascript|x-ndjson|jsonl|x-www-form-urlencoded)\s*(;|$)|charset=/i;
const LINK = /<([^>]*)>((?:[^,"]|"[^"]*")*)/g;
const RELATIONS = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))/i;

/**
 * Returns a body as text, without a byte order mark.
 * @param {Content} body
 * @param {UTF8} utf8
 */
function textOf(body, utf8) {
  const text = typeof body === "string" ? body : utf8.decode(body);
  return text[0] === "\ufeff" ? text.slice(1) : text;
}

/**
 * @param {Content} body
 * @param {UTF8} utf8
 */
const bytesOf = (body, utf8) => (typeof body === "string" ? utf8.encode(body) : body);

/**
 * Returns a body as its content type suggests: parsed JSON, text or bytes. An empty body is null.
 * @param {Content} body
 * @param {string | undefined} type
 * @param {UTF8} utf8
 * @returns {unknown}
 */
function parseBody(body, type, utf8) {
  if (body.length === 0) return null;
  if (!type) return body;
  const isJSON = type === "application/json" || JSON_TYPE.test(type);
  if (!isJSON) return TEXT_TYPE.test(type) ? textOf(body, utf8) : bytesOf(body, utf8);
  const text = textOf(body, utf8);
  try {
    return JSON.parse(text);
  } catch {
    return text; // A gateway's error page is often labelled as JSON when it is not.
  }
}

/**
 * Returns the target of each relation in a Link header (RFC 8288). The first link for a relation wins.
 * @param {string} header
 */
function parseLinks(header) {
  /** @type {Record<string, string>} */
  const links = {};
  for (const [, target = "", parameters = ""] of header.matchAll(LINK)) {
    const found = RELATIONS.exec(parameters);
    const quotedOrBare = found?.[1] ?? found?.[2];
    const relations = quotedOrBare?.toLowerCase().match(/\S+/g) ?? [];
    for (const relation of relations) links[relation] ??= target;
  }
  return links;
}

module.exports = { textOf, bytesOf, parseBody, parseLinks };
