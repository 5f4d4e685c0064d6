// Built-ins captured at boot, for code that must work after a cell has overwritten or
// deleted them. Such code also avoids spread, for-of and array destructuring, which all
// go through Array.prototype[Symbol.iterator].

const { call } = Function.prototype;
const { getOwnPropertyDescriptor, getPrototypeOf, setPrototypeOf } = Object;

/**
 * Makes a method take its receiver first.
 * @type {(method: any) => (self: any, ...args: any[]) => any}
 */
const uncurry = (method) => call.bind(method);
/**
 * Returns a prototype's getter as a function of its receiver.
 * @param {object} prototype
 * @param {PropertyKey} key
 */
const getter = (prototype, key) => uncurry(getOwnPropertyDescriptor(prototype, key)?.get);

const stringPrototype = String.prototype;
const typedArrayPrototype = getPrototypeOf(Uint8Array.prototype);

module.exports = {
  /**
   * An array that inherits nothing, so that no setter sees it grow.
   * @type {() => any[]}
   */
  list: () => setPrototypeOf([], null),
  apply: Reflect.apply,
  ownKeys: Reflect.ownKeys,
  tryDefine: Reflect.defineProperty,
  getOwnPropertyDescriptor,
  getOwnPropertySymbols: Object.getOwnPropertySymbols,
  getPrototypeOf,
  setPrototypeOf,
  hasOwn: Object.hasOwn,
  is: Object.is,
  keys: Object.keys,
  isEnumerable: uncurry(Object.prototype.propertyIsEnumerable),
  isArray: Array.isArray,
  join: uncurry(Array.prototype.join),
  sort: uncurry(Array.prototype.sort),
  position: uncurry(Array.prototype.indexOf),
  stringify: JSON.stringify,
  toText: String,
  toNumber: Number,
  parseInteger: Number.parseInt,
  parseDecimal: Number.parseFloat,
  toRadix: uncurry(Number.prototype.toString),
  toFixed: uncurry(Number.prototype.toFixed),
  floor: Math.floor,
  max: Math.max,
  min: Math.min,
  round: Math.round,
  codePointAt: uncurry(stringPrototype.codePointAt),
  endsWith: uncurry(stringPrototype.endsWith),
  includes: uncurry(stringPrototype.includes),
  indexOf: uncurry(stringPrototype.indexOf),
  normalize: uncurry(stringPrototype.normalize),
  padStart: uncurry(stringPrototype.padStart),
  repeat: uncurry(stringPrototype.repeat),
  slice: uncurry(stringPrototype.slice),
  startsWith: uncurry(stringPrototype.startsWith),
  toUpperCase: uncurry(stringPrototype.toUpperCase),
  exec: uncurry(RegExp.prototype.exec),
  regExpText: uncurry(RegExp.prototype.toString),
  functionSource: uncurry(Function.prototype.toString),
  errorText: uncurry(Error.prototype.toString),
  dateTime: uncurry(Date.prototype.getTime),
  dateText: uncurry(Date.prototype.toISOString),
  mapSize: getter(Map.prototype, "size"),
  mapEntries: uncurry(Map.prototype.entries),
  mapNext: uncurry(new Map().keys().next),
  setSize: getter(Set.prototype, "size"),
  setValues: uncurry(Set.prototype.values),
  setNext: uncurry(new Set().keys().next),
  weakGet: uncurry(WeakMap.prototype.get),
  weakSet: uncurry(WeakMap.prototype.set),
  deref: uncurry(WeakRef.prototype.deref),
  typedName: getter(typedArrayPrototype, Symbol.toStringTag),
  typedLength: getter(typedArrayPrototype, "length"),
  /**
   * The value inside each kind of boxed primitive.
   * @type {Record<string, (box: unknown) => unknown>}
   */
  unbox: setPrototypeOf(
    {
      Number: uncurry(Number.prototype.valueOf),
      String: uncurry(stringPrototype.valueOf),
      Boolean: uncurry(Boolean.prototype.valueOf),
      BigInt: uncurry(BigInt.prototype.valueOf),
      Symbol: uncurry(Symbol.prototype.valueOf),
    },
    null,
  ),
  Bytes: Uint8Array,
  SafeWeakMap: WeakMap,
  objectPrototype: Object.prototype,
  arrayPrototype: Array.prototype,
  errorPrototype: Error.prototype,
  rangeErrorPrototype: RangeError.prototype,
  symbols: {
    custom: Symbol.for("nodejs.util.inspect.custom"),
    toPrimitive: Symbol.toPrimitive,
    toStringTag: Symbol.toStringTag,
  },
};
