// Decodes the body of an API call's answer, and its Link header.

const { parseExact } = require("./json.js");

/**
 * @typedef {import("./calls.js").Content} Content
 * @typedef {object} Platform what the client needs of its engine
 * @property {(text: string) => Uint8Array} encode gives UTF-8
 * @property {(charset: string) => {decode(bytes: Uint8Array): string}} decoder throws for an unknown name
 * @property {(text: string) => boolean} hasLongNumber whether there are 16 digits in a row
 * @property {() => any} fs gives node:fs
 */

const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](xml|yaml|javascript|x-ndjson|jsonl|x-www-form-urlencoded)\s*(;|$)|charset=/i;
const CHARSET = /;\s*charset\s*=\s*"?([^\s";,]+)/i;
const LINK = /<([^>]*)>((?:[^,"]|"[^"]*")*)/g;
const RELATIONS = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))/i;

/**
 * Returns a body as text, in the character set that its content type declares, and without a byte order mark.
 * @param {Content} body
 * @param {string | undefined} type
 * @param {Platform} platform
 */
function textOf(body, type, platform) {
  const charset = (type !== "application/json" && type && CHARSET.exec(type)?.[1]?.toLowerCase()) || "utf-8";
  if (typeof body === "string" && charset === "utf-8") return body[0] === "\ufeff" ? body.slice(1) : body;
  return decoderFor(charset, platform).decode(bytesOf(body, platform));
}

/**
 * As in a browser, a name that is no character set's counts as no declaration.
 * @param {string} charset
 * @param {Platform} platform
 */
function decoderFor(charset, platform) {
  try {
    return platform.decoder(charset);
  } catch {
    return platform.decoder("utf-8");
  }
}

/**
 * @param {Content} body
 * @param {Platform} platform
 */
const bytesOf = (body, platform) => (typeof body === "string" ? platform.encode(body) : body);

/**
 * Returns a body as its content type suggests: parsed JSON, text or bytes. An empty body is null.
 * @param {Content} body
 * @param {string | undefined} type
 * @param {Platform} platform
 * @returns {unknown}
 */
function parseBody(body, type, platform) {
  if (body.length === 0) return null;
  if (!type) return body;
  const isJSON = type === "application/json" || JSON_TYPE.test(type);
  if (!isJSON) return TEXT_TYPE.test(type) ? textOf(body, type, platform) : bytesOf(body, platform);
  const text = textOf(body, type, platform);
  try {
    return parseExact(text, platform);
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
