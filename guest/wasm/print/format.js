// util.format, which also makes the text of a call to console.log.

const P = require("../primordials.js");
const { inspect } = require("./inspect.js");
const { isObject } = require("./kind.js");

const { indexOf, slice } = P;

/**
 * Reports whether guest code, and not the engine, defines how an object is converted to a string.
 * @param {any} value
 */
function hasOwnText(value) {
  /** @param {unknown} method */
  const written = (method) => typeof method === "function" && !P.includes(P.functionSource(method), "[native code]");
  return written(value.toString) || written(value[P.symbols.toPrimitive]);
}

/** @param {unknown} value */
function json(value) {
  try {
    return `${P.stringify(value)}`;
  } catch (error) {
    if (P.exec(/circular/i, /** @type {Error} */ (error)?.message)) return "[Circular]";
    throw error;
  }
}

/**
 * Formats a value for a specifier such as %s or %d. Returns undefined if the letter is not a specifier.
 * @param {string} letter
 * @param {any} value
 * @param {object} [options]
 */
function convert(letter, value, options) {
  switch (letter) {
    case "s":
      if (typeof value === "number" || typeof value === "bigint") return inspect(value, { ...options, colors: false });
      if (typeof value !== "object" || value === null || hasOwnText(value)) return P.toText(value);
      return inspect(value, { ...options, depth: 0, colors: false, compact: 3 });
    case "d":
    case "i":
    case "f": {
      if (typeof value === "symbol") return "NaN";
      if (typeof value === "bigint" && letter !== "f") return convert("s", value, options);
      if (letter === "d") return convert("s", P.toNumber(value), options);
      const parse = letter === "i" ? P.parseInteger : P.parseDecimal;
      return convert("s", parse(value), options);
    }
    case "j":
      return json(value);
    case "o":
      return inspect(value, { ...options, showHidden: true, depth: 4 });
    case "O":
      return inspect(value, options);
    case "c":
      return "";
  }
}

/**
 * Formats the arguments of one call. If the first is a string, its specifiers take the values after it, and any
 * that are left over are appended.
 * @param {object | undefined} options
 * @param {unknown[]} values
 * @returns {string}
 */
function formatList(options, values) {
  const first = values.length ? values[0] : "";
  let text = "";
  let next = 0;
  if (typeof first === "string") {
    if (values.length <= 1) return first;
    next = 1;
    let from = 0;
    for (let at = indexOf(first, "%"); at >= 0 && at + 1 < first.length; at = indexOf(first, "%", at + 2)) {
      const letter = first[at + 1];
      let piece;
      if (letter === "%") piece = "%";
      else if (next < values.length) piece = convert(letter, values[next], options);
      if (piece === undefined) continue;
      if (letter !== "%") next++;
      text += slice(first, from, at) + piece;
      from = at + 2;
    }
    text += slice(first, from);
  }
  for (; next < values.length; next++) {
    const value = values[next];
    if (next) text += " ";
    // Booleans and numbers skip `inspect` for speed. Zero does not, because it may be -0.
    if (typeof value === "string") text += value;
    else if (!options && (typeof value === "boolean" || (typeof value === "number" && value !== 0))) text += value;
    else text += inspect(value, options);
  }
  return text;
}

/** @param {unknown[]} values */
const format = (...values) => formatList(undefined, values);

/**
 * @param {object} options
 * @param {unknown[]} values
 */
function formatWithOptions(options, ...values) {
  if (!isObject(options)) throw require("../node/wrong-type.js").wrongType("inspectOptions", "of type object", options);
  return formatList(options, values);
}

module.exports = { format, formatList, formatWithOptions };
