// What is printed before an object's braces: its class, or a function's name, or a stack.

const P = require("../primordials.js");
const { isObject } = require("./kind.js");
const { indent } = require("./text.js");

const { exec, getPrototypeOf, includes, indexOf, slice, toText } = P;

/** A proxy can make a chain of prototypes endless. */
const longestChain = 1000;

/** @param {object} prototype @param {unknown} value */
function inheritsFrom(prototype, value) {
  let link = value;
  for (let i = 0; isObject(link) && i < longestChain; i++) {
    link = getPrototypeOf(link);
    if (link === prototype) return true;
  }
  return false;
}

/** Returns the name of an object's class, or null if no prototype names one. @param {object} value */
function className(value) {
  let owner = value;
  for (let i = 0; owner !== null && i < longestChain; i++, owner = getPrototypeOf(owner)) {
    const made = P.hasOwn(owner, "constructor") && P.getOwnPropertyDescriptor(owner, "constructor");
    const type = made && P.hasOwn(made, "value") ? made.value : undefined;
    if (
      typeof type === "function" &&
      type.name !== "" &&
      isObject(type.prototype) &&
      inheritsFrom(type.prototype, value)
    )
      return toText(type.name);
    if (owner === P.objectPrototype && owner !== value) return "Object";
  }
  return null;
}

/** @param {string | null} name @param {string} tag @param {string} kind */
function title(name, tag, kind, size = "") {
  const base = name === null ? `[${kind}${size}: null prototype]` : name + size;
  return tag && tag !== (name ?? kind) ? `${base} [${tag}]` : base;
}

/** @param {Function} value @param {string | null} name @param {string} tag @param {string} kind */
function functionLabel(value, name, tag, kind) {
  const own = value.name === undefined ? "" : toText(value.name);
  const tagged = tag && tag !== name ? ` [${tag}]` : "";
  if (exec(/^class(?![\w$])(?!\s*\()/, P.functionSource(value))) {
    const parent = name === null ? "[null prototype]" : getPrototypeOf(value).name;
    const called = (P.hasOwn(value, "name") && own) || "(anonymous)";
    return `[class ${called}${tagged}${parent ? ` extends ${toText(parent)}` : ""}]`;
  }
  const label = `[${kind}${name === null ? " (null prototype)" : ""}${own ? `: ${own}` : " (anonymous)"}]`;
  return `${label}${name === null || name === kind ? "" : ` ${name}`}${tagged}`;
}

/** @param {any} error @returns {string} */
function stackOf(error) {
  const { stack } = error;
  return stack ? toText(stack) : P.errorText(error);
}

/** @param {any} error @param {string} stack @param {string} type the error's title @param {number} margin */
function errorLabel(error, stack, type, margin) {
  const name = toText(error.name ?? "Error");
  let text = stack;
  // A subclass that sets no name is still shown as itself.
  if (type !== name && P.endsWith(name, "Error") && exec(/^[^:\n]*/, text)[0] === name)
    text = (includes(type, name) ? type : `${type} [${name}]`) + slice(text, name.length);
  const { message } = error;
  const at = typeof message === "string" ? indexOf(text, message) : -1;
  if (!includes(text, "\n    at", at > 0 ? at + message.length : 0)) text = `[${text}]`;
  return margin ? indent(text, P.repeat(" ", margin)) : text;
}

module.exports = { className, errorLabel, functionLabel, inheritsFrom, stackOf, title };
