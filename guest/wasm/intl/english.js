// Intl.PluralRules, ListFormat and RelativeTimeFormat, in American English.

const { parse, rounder } = require("./decimal.js");
const { join, locale, reader } = require("./options.js");

const WIDTHS = ["long", "short", "narrow"];
/** @param {unknown} locales */
const english = (locales) => locale(locales, ["en-US"])[0];
/** @param {string} value */
const literal = (value) => ({ type: "literal", value });

/**
 * @param {unknown} locales
 * @param {unknown} options
 */
function PluralRules(locales, options) {
  const tag = english(locales);
  const read = reader("PluralRules", options);
  const type = read.choice("type", ["cardinal", "ordinal"]);
  const { round, digits, rounding } = rounder(read, 0, 3, false);
  return {
    /** @param {unknown} input */
    select(input) {
      const number = Number(input);
      if (!Number.isFinite(number)) return "other";
      const { integer, fraction } = round(parse(`${Math.abs(number)}`), 0, number < 0);
      if (type === "cardinal") return Number(integer) === 1 && !fraction ? "one" : "other";
      if (Number(fraction) || integer.at(-2) === "1") return "other";
      return ["other", "one", "two", "few"][Number(integer.at(-1))] ?? "other";
    },
    resolvedOptions: () => ({
      locale: tag.slice(0, 2),
      type,
      ...digits,
      pluralCategories: type === "cardinal" ? ["one", "other"] : ["few", "one", "two", "other"],
      ...rounding,
    }),
  };
}

/**
 * @param {unknown} locales
 * @param {unknown} options
 */
function ListFormat(locales, options) {
  const tag = english(locales);
  const read = reader("ListFormat", options);
  const type = read.choice("type", ["conjunction", "disjunction", "unit"]);
  const style = read.choice("style", WIDTHS);
  let word = ""; // This goes before the last item.
  if (type === "disjunction") word = "or";
  else if (type === "conjunction") word = ["and", "&", ""][WIDTHS.indexOf(style)];
  const comma = type === "unit" && style === "narrow" ? " " : ", ";
  /** @param {Iterable<unknown>} list */
  const formatToParts = (list = []) =>
    [...list].flatMap((value, i, { length }) => {
      if (typeof value !== "string") throw new TypeError(`Iterable yielded ${value} which is not a string`);
      const gap = word && i === length - 1 ? `${length > 2 ? comma : " "}${word} ` : comma;
      return [...(i ? [literal(gap)] : []), { type: "element", value }];
    });
  return {
    formatToParts,
    format: (/** @type {Iterable<unknown>} */ list) => join(formatToParts(list)),
    resolvedOptions: () => ({ locale: tag, type, style }),
  };
}

/**
 * The short singular, the short plural and the narrow suffix.
 * @type {Record<string, string[]>}
 */
const UNITS = {
  year: ["yr.", "yr.", "y"],
  quarter: ["qtr.", "qtrs.", "q"],
  month: ["mo.", "mo.", "mo"],
  week: ["wk.", "wk.", "w"],
  day: ["day", "days", "d"],
  hour: ["hr.", "hr.", "h"],
  minute: ["min.", "min.", "m"],
  second: ["sec.", "sec.", "s"],
};

/**
 * Returns words such as "yesterday" or "next year" for n of -1, 0 or 1, or undefined if there are none.
 * @param {number} n
 * @param {string} unit
 * @param {string} style
 */
function phrase(n, unit, style) {
  if (unit === "day") return ["yesterday", "today", "tomorrow"][n + 1];
  if (/second|minute|hour/.test(unit)) {
    if (n) return undefined;
    return unit === "second" ? "now" : `this ${unit}`;
  }
  const which = ["last", "this", "next"][n + 1];
  return which && `${which} ${style === "long" ? unit : UNITS[unit][0]}`;
}

/**
 * @param {unknown} locales
 * @param {unknown} options
 */
function RelativeTimeFormat(locales, options) {
  const tag = english(locales);
  const read = reader("RelativeTimeFormat", options);
  read.only("numberingSystem", "latn");
  const style = read.choice("style", WIDTHS);
  const numeric = read.choice("numeric", ["always", "auto"]);
  const numbers = require("./number.js")(tag, { roundingMode: "halfEven" });
  /**
   * @param {unknown} input
   * @param {unknown} given
   */
  function formatToParts(input, given) {
    const n = Number(input);
    const unit = `${given}`.replace(/s$/, "");
    if (!Number.isFinite(n)) throw new RangeError("Value need to be finite number for Intl.RelativeTimeFormat");
    if (!Object.hasOwn(UNITS, unit)) throw new RangeError(`Invalid unit argument for format() '${given}'`);
    // ICU takes a value within half a hundredth of a whole number for that number.
    const words = numeric === "auto" && phrase((Math.sign(n) * Math.round(Math.abs(n) * 100)) / 100, unit, style);
    if (words) return [literal(words)];
    const digits = numbers.formatToParts(Math.abs(n)).map((part) => ({ ...part, unit }));
    const plural = Number(join(digits) !== "1");
    let name;
    if (style === "long") name = ` ${unit}${"s".repeat(plural)}`;
    else if (style === "short") name = ` ${UNITS[unit][plural]}`;
    else name = UNITS[unit][2];
    const isPast = n < 0 || Object.is(n, -0);
    return isPast ? [...digits, literal(`${name} ago`)] : [literal("in "), ...digits, literal(name)];
  }
  return {
    formatToParts,
    format: (/** @type {unknown} */ n, /** @type {unknown} */ unit) => join(formatToParts(n, unit)),
    resolvedOptions: () => ({ locale: tag, style, numeric, numberingSystem: "latn" }),
  };
}

module.exports = { PluralRules, ListFormat, RelativeTimeFormat };
