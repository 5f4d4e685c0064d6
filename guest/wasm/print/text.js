// Quoting, colouring and measuring text.

const { codePointAt, exec, includes, indexOf, normalize, padStart, setPrototypeOf, slice, toRadix, toUpperCase } =
  require("../primordials.js");

/**
 * String.prototype.replace, without its look-ups on RegExp.prototype.
 * @param {string} text
 * @param {RegExp} pattern global, and never matching nothing
 * @param {(match: string) => string} replacement
 */
function replace(text, pattern, replacement) {
  let result = "";
  let from = 0;
  pattern.lastIndex = 0;
  for (let match = exec(pattern, text); match; match = exec(pattern, text)) {
    result += slice(text, from, match.index) + replacement(match[0]);
    from = pattern.lastIndex;
  }
  return from ? result + slice(text, from) : text;
}

/**
 * Puts `margin` after each line break.
 * @param {string} text
 * @param {string} margin
 */
function indent(text, margin) {
  let result = "";
  let from = 0;
  for (let end = indexOf(text, "\n") + 1; end > 0; end = indexOf(text, "\n", from) + 1) {
    result += slice(text, from, end) + margin;
    from = end;
  }
  return result + slice(text, from);
}

const NEEDS_ESCAPE = /['\\\p{Cc}\p{Cs}]/gu;
const ESCAPES = setPrototypeOf({ "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "\\": "\\\\" }, null);

/**
 * @param {string} text
 * @param {string} mark the quotation mark that will surround it
 */
function escaped(text, mark) {
  return replace(text, NEEDS_ESCAPE, (character) => {
    if (character === "'") return mark === "'" ? "\\'" : "'";
    const hex = toRadix(codePointAt(character, 0), 16);
    return ESCAPES[character] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${padStart(toUpperCase(hex), 2, "0")}`);
  });
}

/**
 * Quotes text with the first of ', " and ` that needs no escaping in it.
 * @param {string} text
 */
function quote(text) {
  let mark = "'";
  if (includes(text, "'")) {
    if (!includes(text, '"')) mark = '"';
    else if (!includes(text, "`") && !includes(text, "${")) mark = "`";
  }
  return mark + escaped(text, mark) + mark;
}

const COLORS = setPrototypeOf(
  { number: 33, bigint: 33, boolean: 33, string: 32, symbol: 32, undefined: 90, special: 36, date: 35, regexp: 31 },
  null,
);

/**
 * @param {string} text
 * @param {string} style
 */
function colored(text, style) {
  if (style === "null") return `\x1b[1m${text}\x1b[22m`;
  return COLORS[style] ? `\x1b[${COLORS[style]}m${text}\x1b[39m` : text;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these begin and end a terminal's sequences.
const CONTROL_SEQUENCE = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[()#]?[0-9A-Za-z=>]/g;

/**
 * Removes a terminal's control sequences.
 * @param {string} text
 */
const uncolored = (text) => replace(text, CONTROL_SEQUENCE, () => "");

const NOT_PLAIN_ASCII = /[^ -~]/gu;
const ZERO_WIDTH = /[\p{Cc}\p{Cf}\p{Me}\p{Mn}]/u;
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2329\u232a\u2e80-\u303e\u3041-\u3247\u3250-\u4dbf\u4e00-\ua4c6\ua960-\ua97c\uac00-\ud7a3\uf900-\ufaff\ufe10-\ufe19\ufe30-\ufe6b\uff01-\uff60\uffe0-\uffe6\u{16fe0}-\u{1b2ff}\u{1f200}-\u{1f265}\u{20000}-\u{3fffd}]/u;

/**
 * Counts the columns that text takes on a terminal.
 * @param {string} text
 */
function width(text) {
  NOT_PLAIN_ASCII.lastIndex = 0;
  if (!exec(NOT_PLAIN_ASCII, text)) return text.length;
  /**
   * Returns a dot for each column that a character takes.
   * @param {string} c
   */
  const columns = (c) => {
    if (c !== "\xad" && exec(ZERO_WIDTH, c)) return "";
    return exec(DOUBLE_WIDTH, c) ? ".." : ".";
  };
  return replace(normalize(uncolored(text)), NOT_PLAIN_ASCII, columns).length;
}

/**
 * Returns a count with its noun, such as "1 item" or "2 items".
 * @param {number} count
 * @param {string} noun
 */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

module.exports = { colored, counted, escaped, indent, quote, replace, uncolored, width };
