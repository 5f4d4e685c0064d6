// Makes the text that is printed before an object's braces: its class, a function's name, or an error's stack.

const P = require("../primordials.js");
const { isObject } = require("./kind.js");
const { indent } = require("./text.js");

const { exec, getPrototypeOf, includes, indexOf, slice, toText } = P;

/** Walks up the prototypes stop here, because a proxy can make the chain endless. */
const MAX_PROTOTYPE_CHAIN = 1000;

/**
 * Does what `instanceof` does, without running a class's Symbol.hasInstance.
 * @param {object} prototype
 * @param {unknown} value
 */
function inheritsFrom(prototype, value) {
  let link = value;
  for (let i = 0; isObject(link) && i < MAX_PROTOTYPE_CHAIN; i++) {
    link = getPrototypeOf(link);
    if (link === prototype) return true;
  }
  return false;
}

/**
 * Returns the name of an object's class, or null if no prototype names one.
 * @param {object} value
 */
function className(value) {
  let owner = value;
  for (let i = 0; owner !== null && i < MAX_PROTOTYPE_CHAIN; i++) {
    const descriptor = P.hasOwn(owner, "constructor") && P.getOwnPropertyDescriptor(owner, "constructor");
    const type = descriptor && P.hasOwn(descriptor, "value") ? descriptor.value : undefined;
    const isNamedClass = typeof type === "function" && type.name !== "" && isObject(type.prototype);
    if (isNamedClass && inheritsFrom(type.prototype, value)) return toText(type.name);
    if (owner === P.objectPrototype && owner !== value) return "Object";
    owner = getPrototypeOf(owner);
  }
  return null;
}

/**
 * Returns a heading such as `Map(2)`, `Foo [tag]` or `[Object: null prototype]`.
 * @param {string | null} name
 * @param {string} tag
 * @param {string} kind
 */
function title(name, tag, kind, size = "") {
  const base = name === null ? `[${kind}${size}: null prototype]` : name + size;
  return tag && tag !== (name ?? kind) ? `${base} [${tag}]` : base;
}

/**
 * Returns a label such as `[Function: f]` or `[class A extends B]`.
 * @param {Function} value
 * @param {string | null} name
 * @param {string} tag
 * @param {string} kind
 */
function functionLabel(value, name, tag, kind) {
  const own = value.name === undefined ? "" : toText(value.name);
  const tagged = tag && tag !== name ? ` [${tag}]` : "";
  if (exec(/^class(?![\w$])(?!\s*\()/, P.functionSource(value))) {
    const parent = name === null ? "[null prototype]" : getPrototypeOf(value).name;
    const called = (P.hasOwn(value, "name") && own) || "(anonymous)";
    return `[class ${called}${tagged}${parent ? ` extends ${toText(parent)}` : ""}]`;
  }
  const prototypeNote = name === null ? " (null prototype)" : "";
  const ownName = own ? `: ${own}` : " (anonymous)";
  const subclass = name === null || name === kind ? "" : ` ${name}`;
  return `[${kind}${prototypeNote}${ownName}]${subclass}${tagged}`;
}

/**
 * @param {any} error
 * @returns {string}
 */
function stackOf(error) {
  const { stack } = error;
  return stack ? toText(stack) : P.errorText(error);
}

/**
 * Returns an error's stack as it is printed. A stack that has no frames is put in brackets.
 * @param {any} error
 * @param {string} stack
 * @param {string} type the error's title
 * @param {number} margin
 */
function errorLabel(error, stack, type, margin) {
  const name = toText(error.name ?? "Error");
  let text = stack;
  // A subclass that sets no name is still shown as itself.
  if (type !== name && P.endsWith(name, "Error") && exec(/^[^:\n]*/, text)[0] === name)
    text = (includes(type, name) ? type : `${type} [${name}]`) + slice(text, name.length);
  const { message } = error;
  const at = typeof message === "string" ? indexOf(text, message) : -1;
  // The search for frames starts after the message, which may itself quote a stack.
  const framesFrom = at > 0 ? at + message.length : 0;
  if (!includes(text, "\n    at", framesFrom)) text = `[${text}]`;
  return margin ? indent(text, P.repeat(" ", margin)) : text;
}

module.exports = { className, errorLabel, functionLabel, inheritsFrom, stackOf, title };
