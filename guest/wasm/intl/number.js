// Intl.NumberFormat. The symbols and templates come from providers/wasm/internal/intl/generate.mjs.

const { parse, rounder } = require("./decimal.js");
const { data, defined, join, locale, reader, unsupported } = require("./options.js");

/** @typedef {{type: string, value: string}} Part */

// These index a style's templates.
const UNSIGNED = 0;
const NEGATIVE = 1;
const POSITIVE = 2;
const PLURAL = 3;

/**
 * Returns any input as a decimal literal. A BigInt or a decimal string keeps all of its digits.
 * @param {any} input
 */
function decimalText(input) {
  if (typeof input === "bigint") return `${input}`;
  const number = Number(input);
  if (typeof input === "string" && number && Number.isFinite(number) && /^-?[\d.]+$/.test(input)) return input;
  return Object.is(number, -0) ? "-0" : `${number}`;
}

/**
 * Splits a template into parts. The part of type "n" marks where the digits go.
 * @param {string} template
 * @param {string} currency
 * @returns {Part[]}
 */
const compile = (template, currency) =>
  Array.from(template.matchAll(/\{(\w+):?(.*?)\}|[^{]+/g), ([text, type = "literal", value = text]) => ({
    type,
    value: type === "currency" ? currency : value,
  }));

/**
 * Reads the style, and finds what surrounds the digits.
 * @param {ReturnType<typeof reader>} read
 * @param {string} id
 */
function readStyle(read, id) {
  const symbols = data(`numbers-${id}`);
  const style = read.choice("style", ["decimal", "percent", "currency", "unit"]);
  const currency = read.options.currency === undefined ? undefined : `${read.options.currency}`.toUpperCase();
  if (currency !== undefined && !/^[A-Z]{3}$/.test(currency))
    throw new RangeError(`Invalid currency code : ${currency}`);
  const currencyDisplay = read.choice("currencyDisplay", ["symbol", "narrowSymbol", "code", "name"]);
  let currencySign = read.choice("currencySign", ["standard", "accounting"]);
  if (read.options.signDisplay === "never") currencySign = "standard";
  const unitDisplay = read.choice("unitDisplay", ["short", "narrow", "long"]);
  if (style === "currency") {
    if (!currency) throw new TypeError("Currency code is required with currency style.");
    const entry = symbols.currencies[currency];
    if (!entry) throw unsupported(`The currency ${currency}`, Object.keys(symbols.currencies).join(", "));
    const [standard, accounting, ...names] = entry[currencyDisplay];
    const forms = symbols.templates[currencySign === "standard" ? standard : accounting];
    return { resolved: { style, currency, currencyDisplay, currencySign }, forms, names, digits: entry.digits };
  }
  if (style === "unit") {
    const { units, templates } = data(`units-${id}`);
    const { unit } = read.options;
    if (unit === undefined) throw new TypeError("Unit is required with unit style.");
    if (!Object.hasOwn(units, unit)) throw unsupported(`The unit ${unit}`, Object.keys(units).join(", "));
    return { resolved: { style, unit, unitDisplay }, forms: templates[units[unit][unitDisplay]] };
  }
  return { resolved: { style }, forms: symbols.templates[style === "percent" ? symbols.percent : symbols.plain] };
}

/**
 * @param {unknown} locales
 * @param {unknown} options
 */
module.exports = (locales, options) => {
  const [tag, id] = locale(locales);
  const symbols = data(`numbers-${id}`);
  const read = reader("NumberFormat", options);
  read.only("numberingSystem", "latn");
  const { resolved, forms, names = [], digits } = readStyle(read, id);
  const { style } = resolved;
  const notation = read.choice("notation", ["standard", "compact", "scientific", "engineering"]);
  const compact = notation === "compact";
  const rounding = rounder(read, digits ?? 0, digits ?? (style === "percent" ? 0 : 3), compact);
  const compactDisplay = read.choice("compactDisplay", ["short", "long"]);
  const signDisplay = read.choice("signDisplay", ["auto", "never", "always", "exceptZero", "negative"]);
  const defaultGrouping = compact ? "min2" : "auto";
  let { useGrouping = defaultGrouping } = read.options;
  if (useGrouping === "true" || useGrouping === "false") useGrouping = defaultGrouping;
  else if (useGrouping === true) useGrouping = "always";
  else useGrouping = useGrouping ? read.choice("useGrouping", [defaultGrouping, "auto", "min2", "always"]) : false;

  const hasCurrencySymbol = style === "currency" && resolved.currencyDisplay !== "name";
  const french = id === "fr-FR";
  if (notation !== "standard" && id !== "en-US" && style !== "decimal") {
    throw unsupported(`The style ${style} in ${notation} notation in ${tag}`, "en-US, or the style decimal");
  }
  if (compact && (resolved.currencySign === "accounting" || (french && compactDisplay === "long"))) {
    throw unsupported("This compact notation", 'currencySign "standard", and in French compactDisplay "short"');
  }
  // In compact notation, ICU treats percent as a unit.
  const percentUnit = compact && style === "percent";
  // There are six templates: unsigned, negative and positive, for the singular and then for the plural.
  const templates = forms
    .split("|")
    .map((/** @type {string} */ form, /** @type {number} */ i) =>
      compile(percentUnit ? form.replace("percentSign", "unit") : form, names.at(i < PLURAL ? 0 : -1)),
    );
  const suffixes = symbols.compact[hasCurrencySymbol ? "short" : compactDisplay];
  let minGroupedDigits = Infinity;
  if (useGrouping) minGroupedDigits = useGrouping === "min2" ? 5 : 4;
  // Indian English groups by two, after a last group of three: 12,34,567.
  const groupSize = id === "en-IN" && !(hasCurrencySymbol && resolved.currencySign === "accounting") ? 2 : 3;

  /**
   * Returns the power of ten by which the notation divides a number whose leading digit has that power.
   * @param {number} power
   */
  function exponentFor(power) {
    if (compact) return power < 0 ? 0 : suffixes[Math.min(power, 14)][0];
    if (notation === "standard") return 0;
    return notation === "scientific" ? power : Math.floor(power / 3) * 3;
  }

  /**
   * Appends the parts of an unsigned, finite number. Returns whether it rounded to zero, and whether it takes
   * the singular.
   * @param {string} text
   * @param {boolean} negative
   * @param {Part[]} parts Gets the digits.
   */
  function addDigits(text, negative, parts) {
    const value = parse(text);
    if (style === "percent" && value.digits) value.point += 2;
    let exponent = exponentFor(value.point - 1);
    let rounded = rounding.round(value, exponent, negative);
    // Rounding may add a digit that calls for the next exponent, as when 999,999 becomes 1M and not 1000K.
    const gainedDigit = !rounded.zero && rounded.point + exponent > value.point;
    if (gainedDigit && exponentFor(value.point) !== exponent) {
      exponent = exponentFor(value.point);
      rounded = rounding.round(value, exponent, negative);
    }
    const { integer, fraction, zero } = rounded;
    let start = 0;
    if (integer.length >= minGroupedDigits) {
      const lastGroupStart = integer.length - 3;
      const firstGroupSize = lastGroupStart % groupSize || groupSize;
      for (let end = firstGroupSize; end <= lastGroupStart; end += groupSize) {
        parts.push({ type: "integer", value: integer.slice(start, end) }, { type: "group", value: symbols.group });
        start = end;
      }
    }
    parts.push({ type: "integer", value: integer.slice(start) });
    if (fraction) parts.push({ type: "decimal", value: symbols.decimal }, { type: "fraction", value: fraction });
    const whole = Number(integer.slice(-18)); // ICU's plural rules see only the last 18 digits.
    const one = french ? whole < 2 : whole === 1 && !fraction;
    if (compact && exponent) {
      const [gap, suffix] = suffixes[Math.min(exponent + rounded.point - 1, 14)][one ? 1 : 2];
      if (gap) parts.push({ type: "literal", value: gap });
      parts.push({ type: "compact", value: suffix });
    } else if (!compact && notation !== "standard") {
      parts.push({ type: "exponentSeparator", value: symbols.exponent });
      if (exponent < 0) parts.push({ type: "exponentMinusSign", value: symbols.minusSign });
      parts.push({ type: "exponentInteger", value: `${Math.abs(exponent)}` });
    }
    return { zero, one: one && !exponent };
  }

  /** @param {unknown} input */
  function formatToParts(input) {
    const signed = decimalText(input);
    const negative = signed[0] === "-";
    const text = negative ? signed.slice(1) : signed;
    /** @type {Part[]} */
    const number = [];
    let shape = { zero: text === "NaN", one: false };
    if (shape.zero) number.push({ type: "nan", value: text });
    else if (text === "Infinity") number.push({ type: "infinity", value: "∞" });
    else shape = addDigits(text, negative, number);
    const hidesSignOfZero = signDisplay === "exceptZero" || signDisplay === "negative";
    let sign = UNSIGNED;
    if (signDisplay !== "never" && !(shape.zero && hidesSignOfZero)) {
      if (negative) sign = NEGATIVE;
      else if (signDisplay === "always" || signDisplay === "exceptZero") sign = POSITIVE;
    }
    const template = templates[shape.one ? sign : PLURAL + sign];
    if (template.length === 1) return number;
    /** @type {Part[]} */
    const parts = [];
    for (const { type, value } of template) {
      if (type !== "n") {
        parts.push({ type, value });
      } else {
        // The space after a currency's code is there only before a digit.
        if (hasCurrencySymbol && number[0].type !== "integer" && parts.at(-1)?.value === "\xa0") parts.pop();
        parts.push(...number);
      }
    }
    return parts;
  }

  return {
    formatToParts,
    format: (/** @type {unknown} */ input) => join(formatToParts(input)),
    resolvedOptions: () =>
      defined({
        locale: tag,
        numberingSystem: "latn",
        ...resolved,
        ...rounding.digits,
        useGrouping,
        notation,
        compactDisplay: compact ? compactDisplay : undefined,
        signDisplay,
        ...rounding.rounding,
      }),
  };
};
