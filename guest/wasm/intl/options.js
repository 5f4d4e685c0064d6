// Locales, options and locale data, as every formatter reads them.

const host = require("./host.js");

/** The locales that have data. A bare language, such as "en", means its first entry here. */
const LOCALES = ["en-US", "en-GB", "en-CA", "en-AU", "en-IN", "de-DE", "fr-FR", "sv-SE"];

/**
 * @param {string} what
 * @param {string} supported
 */
const unsupported = (what, supported) =>
  new RangeError(`${what} is not supported in this sandbox. Supported: ${supported}`);

/**
 * Returns the language tags that a `locales` argument asks for, in their canonical case.
 * @param {any} locales
 * @returns {string[]}
 */
function requested(locales) {
  if (locales === undefined) return [];
  const tags = (typeof locales === "string" ? [locales] : Array.from(locales)).map((tag) => {
    if (typeof tag !== "string") throw new TypeError("Language ID should be string or object.");
    if (!/^([a-z]{2,3}|[a-z]{5,8})(-[a-z\d]{1,8})*$/i.test(tag))
      throw new RangeError("Incorrect locale information provided");
    return tag
      .toLowerCase()
      .replace(/^([a-z]+)(-[a-z]{2})\b/, (_, language, region) => language + region.toUpperCase());
  });
  return [...new Set(tags)];
}

/**
 * @param {string} tag
 * @param {string[]} among
 */
const match = (tag, among) => among.find((known) => known === tag || known.startsWith(`${tag}-`));

/**
 * Returns the tag to report, and the tag of the data to use. If the first choice has no data, this throws and
 * does not try the later ones, because Node would have used the first.
 * @param {unknown} locales
 */
function locale(locales, among = LOCALES) {
  const [first = "default"] = requested(locales);
  const tag = first === "default" ? "en-US" : first;
  const found = match(tag, among);
  if (!found) throw unsupported(`The locale ${tag}`, among.join(", "));
  return [tag, found];
}

/** @type {Map<string, any>} */
const files = new Map();

/**
 * Returns a file of locale data, which is read from the host at its first use.
 * @param {string} name
 */
function data(name) {
  if (!files.has(name)) files.set(name, JSON.parse(host.intlData(name)));
  return files.get(name);
}

/**
 * Returns an object that reads and checks the options of one Intl constructor.
 * @param {string} service
 * @param {any} options
 */
function reader(service, options = {}) {
  if (options === null) throw new TypeError(`Intl.${service} called on null or undefined`);
  return {
    options,
    /**
     * Returns an option that must be one of `values`.
     * @param {string} name
     * @param {unknown[]} values The first is the default.
     * @returns {any}
     */
    choice(name, values) {
      const value = options[name];
      if (value === undefined) return values[0];
      if (values.includes(`${value}`)) return `${value}`;
      throw new RangeError(`Value ${value} out of range for Intl.${service} options property ${name}`);
    },
    /**
     * Returns an option that must be in a range, or undefined if it is not given.
     * @param {string} name
     * @param {number} least
     * @param {number} most
     */
    integer(name, least, most) {
      if (options[name] === undefined) return undefined;
      const value = Number(options[name]);
      if (value >= least && value <= most) return Math.floor(value);
      throw new RangeError(`${name} value is out of range.`);
    },
    /**
     * Refuses any value of an option but one.
     * @param {string} name
     * @param {unknown} [allowed]
     */
    only(name, allowed) {
      if (options[name] === undefined || options[name] === allowed) return;
      throw unsupported(`Intl.${service} with ${name}: ${options[name]}`, `${allowed ?? "leaving it out"}`);
    },
  };
}

/** @param {{value: string}[]} parts */
function join(parts) {
  let text = "";
  for (let i = 0; i < parts.length; i++) text += parts[i].value;
  return text;
}

/**
 * Returns a copy of an object without its undefined properties.
 * @param {object} object
 */
const defined = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));

module.exports = { LOCALES, unsupported, requested, match, locale, data, reader, join, defined };
