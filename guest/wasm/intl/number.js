// Intl.NumberFormat.

const { parse, rounder } = require("./decimal.js");
const { data, defined, join, locale, reader, unsupported } = require("./options.js");

/** @typedef {{type: string, value: string}} Part */

/** The digits of any input. BigInts and decimal strings keep them all. @param {any} input */
function decimalText(input) {
  if (typeof input === "bigint") return `${input}`;
  const number = Number(input);
  if (typeof input === "string" && number && Number.isFinite(number) && /^-?[\d.]+$/.test(input)) return input;
  return Object.is(number, -0) ? "-0" : `${number}`;
}

/** @param {string} template @param {string} currency @returns {Part[]} */
const compile = (template, currency) =>
  Array.from(template.matchAll(/\{(\w+):?(.*?)\}|[^{]+/g), ([text, type = "literal", value = text]) => ({
    type,
    value: type === "currency" ? currency : value,
  }));

/** Reads the style, and finds what surrounds the digits. @param {ReturnType<typeof reader>} read @param {string} id */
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
    const [{ unit }, { units, templates }] = [read.options, data(`units-${id}`)];
    if (unit === undefined) throw new TypeError("Unit is required with unit style.");
    if (!Object.hasOwn(units, unit)) throw unsupported(`The unit ${unit}`, Object.keys(units).join(", "));
    return { resolved: { style, unit, unitDisplay }, forms: templates[units[unit][unitDisplay]] };
  }
  return { resolved: { style }, forms: symbols.templates[style === "percent" ? symbols.percent : symbols.plain] };
}

/** @param {unknown} locales @param {unknown} options */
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
  const usual = compact ? "min2" : "auto";
  let { useGrouping = usual } = read.options;
  if (useGrouping === "true" || useGrouping === "false") useGrouping = usual;
  else if (useGrouping === true) useGrouping = "always";
  else useGrouping = useGrouping ? read.choice("useGrouping", [usual, "auto", "min2", "always"]) : false;

  const symbolic = style === "currency" && resolved.currencyDisplay !== "name";
  const french = id === "fr-FR";
  if (notation !== "standard" && id !== "en-US" && style !== "decimal") {
    throw unsupported(`The style ${style} in ${notation} notation in ${tag}`, "en-US, or the style decimal");
  }
  if (compact && (resolved.currencySign === "accounting" || (french && compactDisplay === "long"))) {
    throw unsupported("This compact notation", 'currencySign "standard", and in French compactDisplay "short"');
  }
  // In compact notation, ICU treats percent as a unit.
  const percentUnit = compact && style === "percent";
  const templates = forms
    .split("|")
    .map((/** @type {string} */ form, /** @type {number} */ i) =>
      compile(percentUnit ? form.replace("percentSign", "unit") : form, names.at(i < 3 ? 0 : -1)),
    );
  const suffixes = symbols.compact[symbolic ? "short" : compactDisplay];
  const groupFrom = useGrouping ? (useGrouping === "min2" ? 5 : 4) : Infinity;
  const groupSize = id === "en-IN" && !(symbolic && resolved.currencySign === "accounting") ? 2 : 3;

  /** @param {number} power */
  function exponentFor(power) {
    if (compact) return power < 0 ? 0 : suffixes[Math.min(power, 14)][0];
    return notation === "standard" ? 0 : notation === "scientific" ? power : Math.floor(power / 3) * 3;
  }

  /** @param {string} text @param {boolean} negative @param {Part[]} parts Gets the digits. */
  function addDigits(text, negative, parts) {
    const value = parse(text);
    if (style === "percent" && value.digits) value.point += 2;
    let exponent = exponentFor(value.point - 1);
    let rounded = rounding.round(value, exponent, negative);
    if (!rounded.zero && rounded.point + exponent > value.point && exponentFor(value.point) !== exponent) {
      exponent = exponentFor(value.point);
      rounded = rounding.round(value, exponent, negative);
    }
    const { integer, fraction, zero } = rounded;
    let start = 0;
    if (integer.length >= groupFrom) {
      for (let end = (integer.length - 3) % groupSize || groupSize; end <= integer.length - 3; end += groupSize) {
        parts.push({ type: "integer", value: integer.slice(start, end) }, { type: "group", value: symbols.group });
        start = end;
      }
    }
    parts.push({ type: "integer", value: integer.slice(start) });
    if (fraction) parts.push({ type: "decimal", value: symbols.decimal }, { type: "fraction", value: fraction });
    const whole = Number(integer.slice(-18)); // ICU's plural rules see no more.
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
    let sign = negative ? 1 : signDisplay === "always" || signDisplay === "exceptZero" ? 2 : 0;
    if (signDisplay === "never" || (shape.zero && (signDisplay === "exceptZero" || signDisplay === "negative")))
      sign = 0;
    const template = templates[sign + (shape.one ? 0 : 3)];
    if (template.length === 1) return number;
    /** @type {Part[]} */
    const parts = [];
    for (const { type, value } of template) {
      if (type !== "n") parts.push({ type, value });
      else {
        // The space after a currency's code is there only before a digit.
        if (symbolic && number[0].type !== "integer" && parts.at(-1)?.value === "\xa0") parts.pop();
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
