// Intl.Collator, in the root order of the Unicode Collation Algorithm. Each string gets a sort key, which is a
// string of weights that `<` can compare. A key has three levels: the primary weights tell letters apart, the
// secondary ones accents, and the tertiary ones case and variants.

const { data, locale, reader, unsupported } = require("./options.js");

/**
 * Letters that sort as others. U+0001 stands for the accent that sets a ligature apart.
 * @type {Record<string, string | undefined>}
 */
const EXPANSIONS = { ß: "s\x01s", æ: "a\x01e", Æ: "A\x01E", œ: "o\x01e", Œ: "O\x01E", ð: "d\x01", Ð: "D\x01" };
const STROKED = {
  ø: "o\u0338",
  Ø: "O\u0338",
  ł: "l\u0335",
  Ł: "L\u0335",
  đ: "d\u0335",
  Đ: "D\u0335",
  ħ: "h\u0335",
  Ħ: "H\u0335",
};
Object.assign(EXPANSIONS, STROKED);

/**
 * `letters` and `marks` list characters in sorted order. A DEL starts each group that shares a weight, and
 * within a group a soft hyphen starts each form that differs as an accent does. Those two can serve as
 * separators because collation ignores them.
 * @type {{ignored: string, marks: string, letters: string}}
 */
const { ignored, marks, letters } = data("collation");
const unit = String.fromCharCode;
/** @param {string} character */
const isDigit = (character) => character >= "0" && character <= "9";
/** The secondary weight of a letter that has no accent. */
const COMMON = "\x01";
const LIGATURE = { primary: "", secondary: "\uffff", variant: 1, upper: false };

/** @typedef {{primary: string, secondary: string, variant: number, upper: boolean}} Element */

/**
 * Returns the collation elements of one character, which must already be decomposed (NFD).
 * @param {string} character
 * @returns {Element[]}
 */
function elements(character) {
  if (ignored.includes(character)) return [];
  const upper = character !== character.toLowerCase();
  for (const table of [letters, marks]) {
    const at = table.indexOf(character);
    if (at < 0) continue;
    const group = table.lastIndexOf("\x7f", at);
    const weight = unit(2 + (group >> 1));
    if (table === marks) return [{ primary: "", secondary: weight, variant: at - group, upper }];
    const steps = table.slice(group, at).split("\xad");
    const letter = { primary: weight, secondary: COMMON, variant: at - group, upper };
    return steps.length > 1 ? [letter, { ...LIGATURE, secondary: unit(0xf000 + steps.length) }] : [letter];
  }
  const expansion = EXPANSIONS[character] ?? character.normalize("NFKD");
  if (expansion === character) {
    const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    throw unsupported(
      `Collating U+${code}`,
      "Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari, CJK and emoji; `<` compares any text",
    );
  }
  const all = [...expansion].flatMap((c) => (c === "\x01" ? [LIGATURE] : elements(c)));
  return character in STROKED ? all : all.map((element) => ({ ...element, variant: element.variant + 0.5 }));
}

/**
 * @param {unknown} locales
 * @param {unknown} options
 */
module.exports = (locales, options) => {
  const [tag, id] = locale(locales);
  const read = reader("Collator", options);
  read.only("usage", "sort");
  read.only("collation", "default");
  read.only("ignorePunctuation", false);
  const numeric = Boolean(read.options.numeric);
  const caseFirst = read.choice("caseFirst", ["false", "upper", "lower"]);
  const sensitivity = read.choice("sensitivity", ["variant", "base", "accent", "case"]);
  const [zero] = elements("0");

  /**
   * Returns an element's weight at the third level, which depends on the options.
   * @param {Element} element
   */
  function tertiary({ primary, variant, upper }) {
    const rank = upper === (caseFirst === "upper") ? 1 : 2;
    if (sensitivity === "case") return primary && unit(rank);
    return unit(2 * variant + (caseFirst === "false" ? 0 : 256 * (primary ? rank : 3)));
  }

  /** @type {Map<string, string[]>} */
  const weights = new Map();
  /**
   * Returns a character's weights at each of the three levels, and caches them in `weights`.
   * @param {string} character
   */
  function weigh(character) {
    if (id === "sv-SE" && character > "\x7f") throw unsupported("Collating text beyond ASCII in Swedish", "en, de, fr");
    if (numeric && /\p{Nd}/u.test(character)) throw unsupported(`The digit ${character} with numeric`, "0 to 9");
    const all = elements(character);
    const levels = [
      all.map((element) => element.primary).join(""),
      all.map((element) => element.secondary).join(""),
      all.map(tertiary).join(""),
    ];
    weights.set(character, levels);
    return levels;
  }

  /** @type {number[]} */
  const asciiPrimary = [];
  /** @type {number[]} */
  const asciiTertiary = [];
  /**
   * Is a faster `anyLevels` for printable ASCII, where a character has exactly one weight at each level. Returns
   * undefined for any other text.
   * @param {string} text
   */
  function asciiLevels(text) {
    const first = [];
    const third = [];
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code < 32 || code > 126 || (numeric && code >= 48 && code <= 57)) return undefined;
      if (!asciiPrimary[code]) {
        const levels = weigh(text[at]);
        // The primary weight marks the entry as filled, so it is set last, in case of an interrupt.
        asciiTertiary[code] = levels[2].charCodeAt(0);
        asciiPrimary[code] = levels[0].charCodeAt(0);
      }
      first[at] = asciiPrimary[code];
      third[at] = asciiTertiary[code];
    }
    return [unit.apply(null, first), COMMON.repeat(text.length), unit.apply(null, third)];
  }

  /**
   * Returns a text's weights at each of the three levels.
   * @param {string} text
   */
  function anyLevels(text) {
    let plain = text.normalize("NFD");
    // Cyrillic short I is a letter of its own, not an I with an accent, so it is composed again.
    if (plain.includes("\u0306")) plain = plain.replace(/[иИ]\u0306/g, (s) => s.normalize());
    let first = "";
    let second = "";
    let third = "";
    for (let at = 0; at < plain.length; ) {
      let levels;
      if (numeric && isDigit(plain[at])) {
        // A number sorts by how many digits it has, and then by the digits.
        while (plain[at] === "0") at++;
        const start = at;
        while (isDigit(plain[at])) at++;
        levels = [zero.primary + unit(at - start + 1) + plain.slice(start, at), COMMON, tertiary(zero)];
      } else {
        const character = plain[at] < "\ud800" ? plain[at] : String.fromCodePoint(plain.codePointAt(at) ?? 0);
        at += character.length;
        levels = weights.get(character) ?? weigh(character);
      }
      first += levels[0];
      second += levels[1];
      third += levels[2];
    }
    return [first, second, third];
  }

  /**
   * The sort keys made so far. This is an object, because the engine finds a property faster than a Map's key.
   * @type {Record<string, string | undefined>}
   */
  let keys = Object.create(null);
  let size = 0;
  /** @param {string} text */
  function makeKey(text) {
    const levels = (text.length < 1000 && asciiLevels(text)) || anyLevels(text);
    if (sensitivity === "base" || sensitivity === "case") levels[1] = "";
    if (sensitivity === "base" || sensitivity === "accent") levels[2] = "";
    const key = levels.join("\0");
    // The keys of a sort are worth keeping, up to a few megabytes.
    size += key.length + 64;
    if (size > 4e6) {
      keys = Object.create(null);
      size = 0;
    }
    keys[text] = key;
    return key;
  }

  return {
    /**
     * @param {any} a
     * @param {any} b
     */
    compare(a, b) {
      const left = keys[a] ?? makeKey(`${a}`);
      const right = keys[b] ?? makeKey(`${b}`);
      return left < right ? -1 : left > right ? 1 : 0;
    },
    resolvedOptions: () => ({
      locale: tag,
      usage: "sort",
      sensitivity,
      ignorePunctuation: false,
      collation: "default",
      numeric,
      caseFirst,
    }),
  };
};
