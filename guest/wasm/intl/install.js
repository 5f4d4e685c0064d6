// Runs at boot, so it only points the locale methods at code that loads on first use.

for (const [{ name: type, prototype }, ...names] of /** @type {[Function, ...string[]][]} */ ([
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
  [Array, "toLocaleString"],
  [Date, "toLocaleString", "toLocaleDateString", "toLocaleTimeString"],
  [String, "localeCompare", "toLocaleUpperCase", "toLocaleLowerCase"],
])) {
  for (const name of names) {
    /** @type {Function} */
    let method;
    prototype[name] = {
      /** @param {unknown} a @param {unknown} b @param {unknown} c */
      [name](a, b, c) {
        method ??= require("./methods.js")[`${type}.${name}`];
        return method(this, a, b, c);
      },
    }[name];
  }
}
Object.getPrototypeOf(Int8Array.prototype).toLocaleString = Array.prototype.toLocaleString;
