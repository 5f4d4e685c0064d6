// util.format: the text of a call to console.log.

const P = require("../primordials.js");
const { inspect } = require("./inspect.js");
const { isObject } = require("./kind.js");

const { indexOf, slice } = P;

/** Reports whether the program, not the engine, says how an object becomes text. @param {any} value */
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

/** Returns a value as `%` and a letter ask, or undefined if the letter means nothing. @param {string} letter @param {any} value @param {object} [options] */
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
      const parse = letter === "d" ? P.toNumber : letter === "i" ? P.parseInteger : P.parseDecimal;
      return convert("s", typeof value === "bigint" && letter !== "f" ? value : parse(value), options);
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

/** @param {object | undefined} options @param {unknown[]} values @returns {string} */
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
      const piece = letter === "%" ? "%" : next < values.length ? convert(letter, values[next], options) : undefined;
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
    if (typeof value === "string") text += value;
    else if (!options && (typeof value === "boolean" || (typeof value === "number" && value !== 0))) text += value;
    else text += inspect(value, options);
  }
  return text;
}

/** @param {unknown[]} values */
const format = (...values) => formatList(undefined, values);

/** @param {object} options @param {unknown[]} values */
function formatWithOptions(options, ...values) {
  if (!isObject(options)) throw require("../node/wrong-type.js").wrongType("inspectOptions", "of type object", options);
  return formatList(options, values);
}

module.exports = { format, formatList, formatWithOptions };
