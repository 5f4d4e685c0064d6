// Walks a value and prints it as Node's util.inspect does. For each object, shape.js decides which parts to
// show, entries.js prints its items, and layout.js arranges the result.

const host = require("../host.js");
const P = require("../primordials.js");
const { isObject, kindOf } = require("./kind.js");
const { inheritsFrom } = require("./labels.js");
const { layout } = require("./layout.js");
const { shapeOf } = require("./shape.js");
const { colored, counted, escaped, indent, quote, replace, width } = require("./text.js");

const { exec, hasOwn, list, position, repeat, slice } = P;

/**
 * Once about this many characters are printed, objects are only named. Without a limit, a small value that holds
 * the same parts many times over could print for ever.
 */
const MAX_PRINTED = 1 << 23;
const IDENTIFIER = /^[a-zA-Z_]\w*$/;

/**
 * Puts an underscore between groups of three digits.
 * @param {string} number
 */
function separated(number) {
  const parts = exec(/^(-?\d+)(?:\.(\d+))?$/, number);
  if (!parts) return number;
  const whole = replace(parts[1], /\d(?=(?:\d{3})+$)/g, (digit) => `${digit}_`);
  return parts[2] ? `${whole}.${replace(parts[2], /\d{3}(?=\d)/g, (digits) => `${digits}_`)}` : whole;
}

class Printer {
  // These are declared as fields, because a first assignment would run any setter that a cell has put on
  // Object.prototype.
  /** @type {Record<string, any>} */
  options;
  /** @type {Function} */
  inspect;
  /** The column at which the current object's lines start. */
  margin = 0;
  /** An estimate of the characters printed so far, to compare with MAX_PRINTED. */
  spent = 0;
  /** The level of the object that was opened last. */
  lastLevel = 0;
  /**
   * The objects that are being printed, outermost first.
   * @type {any[] | undefined}
   */
  path;
  /**
   * The objects that contain themselves.
   * @type {any[] | undefined}
   */
  cycles;

  /**
   * @param {Record<string, any>} options
   * @param {Function} inspect what custom printers are given
   */
  constructor(options, inspect) {
    this.options = options;
    this.inspect = inspect;
  }

  /**
   * Returns a new printer whose options have those changes.
   * @param {object} changes
   */
  with(changes) {
    return new Printer({ ...this.options, ...changes }, this.inspect);
  }

  /**
   * @param {string} text
   * @param {string} style
   */
  paint(text, style) {
    return this.options.colors ? colored(text, style) : text;
  }

  /**
   * @param {unknown} value
   * @returns {string}
   */
  primitive(value) {
    if (typeof value === "string") return this.string(value);
    let text = value === 0 && 1 / value < 0 ? "-0" : P.toText(value);
    const type = value === null ? "null" : typeof value;
    if (this.options.numericSeparator) text = separated(text);
    return this.paint(type === "bigint" ? `${text}n` : text, type);
  }

  /**
   * Prints a string in quotes. One that is too long for its line is split after each line break.
   * @param {string} whole
   */
  string(whole) {
    const { breakLength, compact, maxStringLength } = this.options;
    const cut = whole.length - maxStringLength;
    const text = cut > 0 ? slice(whole, 0, maxStringLength) : whole;
    let result = "";
    let from = 0;
    if (compact !== true && text.length > 16 && text.length > breakLength - this.margin - 4) {
      let end = P.indexOf(text, "\n") + 1;
      while (end > 0 && end < text.length) {
        result += `${this.paint(quote(slice(text, from, end)), "string")} +\n${repeat(" ", this.margin + 2)}`;
        from = end;
        end = P.indexOf(text, "\n", end) + 1;
      }
    }
    result += this.paint(quote(from ? slice(text, from) : text), "string");
    return cut > 0 ? `${result}... ${counted(cut, "more character")}` : result;
  }

  /**
   * Prints a value whose lines start `step` columns further in.
   * @param {unknown} value
   * @param {number} level
   * @param {number} step
   */
  nested(value, level, step) {
    this.margin += step;
    const object = isObject(value);
    const text = object ? this.value(value, level) : this.primitive(value);
    this.margin -= step;
    this.spent += 16 + this.margin * 2 + (object ? 0 : text.length);
    return text;
  }

  /**
   * Prints any value. This is where proxies, custom inspect functions and cycles are dealt with.
   * @param {any} outer
   * @param {number} level
   * @returns {string}
   */
  value(outer, level) {
    if (!isObject(outer)) return this.primitive(outer);
    // A proxy is shown as its target, so that printing runs no trap.
    let value = outer;
    let kind = kindOf(value);
    while (kind === "Proxy") {
      try {
        P.isArray(value); // This throws if the proxy is revoked.
      } catch {
        return this.paint("<Revoked Proxy>", "special");
      }
      value = host.proxyTarget(value);
      kind = kindOf(value);
    }
    const custom = this.options.customInspect && value[P.symbols.custom];
    if (typeof custom === "function" && custom !== this.inspect && value.constructor?.prototype !== value) {
      const stylize = (/** @type {string} */ text, /** @type {string} */ style) => this.paint(text, style);
      const options = { ...this.options, stylize };
      const shown = P.apply(custom, outer, [this.options.depth - level, options, this.inspect]);
      if (shown !== outer)
        return isObject(shown) ? this.value(shown, level) : indent(`${shown}`, repeat(" ", this.margin));
    }
    this.path ??= list();
    if (position(this.path, value) < 0) return this.object(value, kind, level, this.path);
    this.cycles ??= list();
    if (position(this.cycles, value) < 0) this.cycles[this.cycles.length] = value;
    return this.paint(`[Circular *${position(this.cycles, value) + 1}]`, "special");
  }

  /**
   * Prints an object that is not a proxy, and is not already being printed.
   * @param {any} value
   * @param {string} kind
   * @param {number} level
   * @param {object[]} path
   */
  object(value, kind, level, path) {
    const { brief, close, fields, fill, keys, label, open } = shapeOf(this, value, kind, level);
    const { compact, depth, sorted } = this.options;
    this.spent += label.length;
    if (!fill && keys.length + fields.length === 0) return label || open + close;
    if (level > depth || this.spent > MAX_PRINTED) return kind === "RegExp" ? label : this.paint(brief, "special");

    const { margin } = this;
    const pathLength = path.length;
    const isList = close === "]";
    const out = list();
    path[pathLength] = value;
    this.lastLevel = level;
    try {
      fill?.(this, value, level + 1, out);
      for (let i = 0; i < fields.length; i++)
        out[out.length] = `${fields[i]}: ${this.nested(value[fields[i]], level + 1, 2)}`;
      // Sorting leaves a list's items in their order, so its named properties are gathered apart.
      const named = sorted && isList ? list() : out;
      const step = compact === true && !isList ? 3 : 2;
      for (let i = 0; i < keys.length; i++) {
        if (this.spent > MAX_PRINTED) {
          named[named.length] = `... ${counted(keys.length - i, "more item")}`;
          break;
        }
        named[named.length] = this.property(value, keys[i], level + 1, step);
      }
      if (sorted) P.sort(named, sorted === true ? undefined : sorted);
      if (named !== out) {
        for (let i = 0; i < named.length; i++) out[out.length] = named[i];
      }
    } catch (error) {
      // Only a stack overflow is caught, so that a very deep value is cut short and not lost.
      if (!inheritsFrom(P.rangeErrorPrototype, error) || !exec(/call stack/, /** @type {Error} */ (error).message))
        throw error;
      this.margin = margin;
      return `${slice(brief, 0, -1)}: Inspection interrupted prematurely. Maximum call stack size exceeded.]`;
    } finally {
      path.length = pathLength;
    }
    const cycle = this.cycles ? position(this.cycles, value) + 1 : 0;
    const mark = cycle ? this.paint(`<ref *${cycle}>`, "special") : "";
    const height = this.lastLevel - level;
    const array = isList ? value : undefined;
    if (mark && compact === true) return layout(this, out, label, `${mark} ${open}`, close, height, array);
    const markedLabel = mark && label ? `${mark} ${label}` : mark || label;
    return layout(this, out, markedLabel, open, close, height, array);
  }

  /**
   * Prints what a property holds. It runs a getter only if the `getters` option says so.
   * @param {any} owner
   * @param {PropertyKey} key
   * @param {number} level
   * @param {number} step
   */
  slot(owner, key, level, step) {
    const found = P.getOwnPropertyDescriptor(owner, key);
    if (!found || hasOwn(found, "value")) return this.nested(found ? found.value : owner[key], level, step);
    if (!found.get) return found.set ? this.paint("[Setter]", "special") : this.primitive(undefined);
    const name = found.set ? "Getter/Setter" : "Getter";
    const { getters } = this.options;
    if (getters !== true && getters !== (found.set ? "set" : "get")) return this.paint(`[${name}]`, "special");
    let value;
    try {
      value = owner[key];
    } catch (error) {
      return `[${name}: <Inspection threw (${/** @type {Error} */ (error)?.message})>]`;
    }
    const text = this.nested(value, level, 2);
    return isObject(value) ? `[${name}] ${text}` : `[${name}: ${text}]`;
  }

  /**
   * Prints a property as `name: value`.
   * @param {object} owner
   * @param {PropertyKey} key
   * @param {number} level
   * @param {number} step
   */
  property(owner, key, level, step) {
    const text = this.slot(owner, key, level, step);
    let name = P.toText(key);
    this.spent += name.length;
    if (typeof key === "symbol") name = `[${this.paint(escaped(name, "'"), "symbol")}]`;
    else if (key === "__proto__") name = "['__proto__']";
    else if (!P.isEnumerable(owner, key) && hasOwn(owner, key)) name = `[${escaped(name, "'")}]`;
    else if (!exec(IDENTIFIER, name)) name = this.paint(quote(name), "string");
    const below = step === 3 && width(text) > this.options.breakLength;
    return below ? `${name}:\n${repeat(" ", this.margin + 3)}${text}` : `${name}: ${text}`;
  }
}

module.exports = { Printer };
