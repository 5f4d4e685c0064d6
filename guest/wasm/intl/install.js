// Replaces the locale methods of the built-in types, such as toLocaleString. This runs at boot, so each method
// is only a stub that loads methods.js at its first call.

/** @type {[Function, ...string[]][]} */
const LOCALE_METHODS = [
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
  [Array, "toLocaleString"],
  [Date, "toLocaleString", "toLocaleDateString", "toLocaleTimeString"],
  [String, "localeCompare", "toLocaleUpperCase", "toLocaleLowerCase"],
];

for (const [{ name: type, prototype }, ...names] of LOCALE_METHODS) {
  for (const name of names) {
    /** @type {Function} */
    let method;
    // Written as a method of an object, the stub has the right name and is not a constructor.
    prototype[name] = {
      /**
       * @param {unknown} a
       * @param {unknown} b
       * @param {unknown} c
       */
      [name](a, b, c) {
        method ??= require("./methods.js")[`${type}.${name}`];
        return method(this, a, b, c);
      },
    }[name];
  }
}
Object.getPrototypeOf(Int8Array.prototype).toLocaleString = Array.prototype.toLocaleString;
