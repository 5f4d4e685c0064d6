// Rounding as ICU does it: on a number's shortest decimal digits, not on its binary value.

/** @typedef {{digits: string, point: number}} Decimal 0.digits × 10^point, with no zero at either end. */

/**
 * @param {string} text An unsigned decimal literal.
 * @returns {Decimal}
 */
function parse(text) {
  const e = text.indexOf("e");
  const mantissa = e < 0 ? text : text.slice(0, e);
  const dot = mantissa.indexOf(".");
  const all = dot < 0 ? mantissa : mantissa.slice(0, dot) + mantissa.slice(dot + 1);
  let start = 0;
  while (all[start] === "0") start++;
  const integerDigits = dot < 0 ? all.length : dot;
  const exponent = e < 0 ? 0 : Number(text.slice(e + 1));
  return trimmed(all.slice(start), integerDigits - start + exponent);
}

/**
 * Makes a Decimal by dropping the trailing zeros. Zero itself has no digits.
 * @param {string} digits
 * @param {number} point
 * @returns {Decimal}
 */
function trimmed(digits, point) {
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return { digits: digits.slice(0, end), point: end ? point : 1 };
}

/**
 * Rounds a magnitude to `keep` digits, by one of Intl's rounding modes.
 * @param {Decimal} value
 * @param {number} keep How many digits.
 * @param {string} mode
 * @param {boolean} negative
 */
function roundTo(value, keep, mode, negative) {
  const { digits, point } = value;
  if (keep >= digits.length || !digits) return value;
  const half = mode.startsWith("half");
  let up = keep >= 0 && digits[keep] >= "5";
  const isTie = digits[keep] === "5" && digits.length === keep + 1;
  if (!half || isTie) {
    const rule = half ? mode.slice(4).toLowerCase() : mode;
    if (rule === "even") up = Number(digits[keep - 1]) % 2 === 1;
    else up = rule === "expand" || rule === (negative ? "floor" : "ceil");
  }
  if (!up) return trimmed(digits.slice(0, Math.max(keep, 0)), point);
  // Rounding up carries through any nines.
  let last = keep - 1;
  while (digits[last] === "9") last--;
  if (last < 0) return { digits: "1", point: point + 1 - Math.min(keep, 0) };
  return { digits: digits.slice(0, last) + (Number(digits[last]) + 1), point };
}

/**
 * Reads the options for digits and rounding. Returns `round`, and the options as they were resolved.
 * @param {ReturnType<typeof import("./options.js").reader>} read
 * @param {number} least The default of minimumFractionDigits.
 * @param {number} most The default of maximumFractionDigits.
 * @param {boolean} compact
 */
function rounder(read, least, most, compact) {
  const minInteger = read.integer("minimumIntegerDigits", 1, 21) ?? 1;
  read.only("roundingIncrement", 1);
  const modes = ["halfExpand", "ceil", "floor", "expand", "trunc", "halfCeil", "halfFloor", "halfTrunc", "halfEven"];
  const mode = read.choice("roundingMode", modes);
  let priority = read.choice("roundingPriority", ["auto", "morePrecision", "lessPrecision"]);
  const zeros = read.choice("trailingZeroDisplay", ["auto", "stripIfInteger"]);
  const givenMin = read.integer("minimumSignificantDigits", 1, 21);
  const givenMax = read.integer("maximumSignificantDigits", givenMin ?? 1, 21);
  const significant = (givenMin ?? givenMax) !== undefined;
  const minSignificant = givenMin ?? 1;
  let maxSignificant = givenMax ?? 21;
  let minFraction = least;
  let maxFraction = most;
  if (!significant || priority !== "auto") {
    const min = read.integer("minimumFractionDigits", 0, 100);
    const max = read.integer("maximumFractionDigits", min ?? 0, 100);
    minFraction = min ?? Math.min(least, max ?? least);
    maxFraction = max ?? Math.max(most, minFraction);
    if (compact && priority === "auto" && (min ?? max) === undefined) {
      // By default, compact notation rounds to a whole number, but keeps at least two digits.
      minFraction = 0;
      maxFraction = 0;
      maxSignificant = 2;
      priority = "morePrecision";
    }
  }
  const both = priority !== "auto";
  return {
    digits: {
      minimumIntegerDigits: minInteger,
      ...((both || !significant) && { minimumFractionDigits: minFraction, maximumFractionDigits: maxFraction }),
      ...((both || significant) && {
        minimumSignificantDigits: minSignificant,
        maximumSignificantDigits: maxSignificant,
      }),
    },
    rounding: { roundingIncrement: 1, roundingMode: mode, roundingPriority: priority, trailingZeroDisplay: zeros },
    /**
     * Rounds value / 10^shift.
     * @param {Decimal} value
     * @param {number} shift
     * @param {boolean} negative
     */
    round(value, shift, negative) {
      const scaled = shift && value.digits ? { digits: value.digits, point: value.point - shift } : value;
      const places = scaled.point + maxFraction;
      const significantKeepsMore = maxSignificant >= places;
      const bySignificant = both ? significantKeepsMore === (priority === "morePrecision") : significant;
      const { digits, point } = roundTo(scaled, bySignificant ? maxSignificant : places, mode, negative);
      const integer = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "";
      let fraction = point > 0 ? digits.slice(point) : "0".repeat(-point) + digits;
      if (fraction || zeros === "auto")
        fraction = fraction.padEnd(bySignificant ? minSignificant - point : minFraction, "0");
      return { integer: integer.padStart(minInteger, "0"), fraction, point, zero: !digits };
    },
  };
}

module.exports = { parse, rounder };
