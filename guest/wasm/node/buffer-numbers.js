// Buffer's read and write methods for numbers.

const { coded } = require("../errors.js");
const { integer, outOfRange, wrongType } = require("../web/common.js");

/**
 * Returns a view of `size` bytes at an offset, or throws Node's error if they are out of bounds.
 * @type {(bytes: Uint8Array, offset: number, size: number) => DataView}
 */
function field(bytes, offset, size) {
  if (bytes.length < size) {
    throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", "Attempt to access memory outside buffer bounds");
  }
  return new DataView(bytes.buffer, bytes.byteOffset + integer("offset", offset, 0, bytes.length - size), size);
}

/** @type {(value: number | bigint, size: number, signed: boolean) => void} */
function checkRange(value, size, signed) {
  const limit = 2 ** (size * 8 - (signed ? 1 : 0));
  // A BigInt gets BigInt bounds, because the engine misorders a negative BigInt and a large negative number.
  const isBigInt = size === 8;
  const lowest = signed ? -limit : 0;
  const min = isBigInt ? BigInt(lowest) : lowest;
  const max = isBigInt ? BigInt(limit) - 1n : limit - 1;
  if (value < min || value > max) throw outOfRange("value", `>= ${min} and <= ${max}`, value);
}

/**
 * Adds readInt8, writeDoubleBE and all the others to Buffer's prototype.
 * @param {object} prototype
 */
function addNumberMethods(prototype) {
  /**
   * Adds a method under both of Node's spellings, "UInt" and "Uint".
   * @type {(name: string, method: (this: Uint8Array, ...args: any[]) => unknown) => void}
   */
  const add = (name, method) => {
    Object.assign(prototype, { [name]: method, [name.replace("UInt", "Uint")]: method });
  };
  const sizes = {
    Int8: 1,
    UInt8: 1,
    Int16: 2,
    UInt16: 2,
    Int32: 4,
    UInt32: 4,
    BigInt64: 8,
    BigUInt64: 8,
    Float: 4,
    Double: 8,
  };
  for (const order of ["LE", "BE"]) {
    const little = order === "LE";
    for (const [type, size] of Object.entries(sizes)) {
      const isInteger = type.includes("Int");
      const signed = !type.includes("U");
      const native = isInteger ? type.replace("UI", "Ui") : `Float${size * 8}`;
      const [get, set] = ["get", "set"].map((verb) => Reflect.get(DataView.prototype, verb + native));
      const name = size > 1 ? type + order : type;
      add(`read${name}`, function (offset = 0) {
        return get.call(field(this, offset, size), 0, little);
      });
      add(`write${name}`, function (value, offset = 0) {
        if (isInteger && size === 8 && typeof value !== "bigint") throw wrongType("value", "of type bigint", value);
        if (isInteger) checkRange(value, size, signed);
        set.call(field(this, offset, size), 0, value, little);
        return offset + size;
      });
    }
    // These are readIntLE and its like, which take a size of 1 to 6 bytes.
    for (const signed of [true, false]) {
      const name = (signed ? "Int" : "UInt") + order;
      add(`read${name}`, function (offset, size) {
        const data = field(this, offset, integer("byteLength", size, 1, 6));
        let value = 0;
        for (let i = 0; i < size; i++) value = value * 256 + data.getUint8(little ? size - 1 - i : i);
        return signed && value >= 256 ** size / 2 ? value - 256 ** size : value;
      });
      add(`write${name}`, function (value, offset, size) {
        checkRange(value, integer("byteLength", size, 1, 6), signed);
        const data = field(this, offset, size);
        for (let i = 0; i < size; i++)
          data.setUint8(little ? i : size - 1 - i, Math.floor(Math.trunc(value) / 256 ** i));
        return offset + size;
      });
    }
  }
}

module.exports = { addNumberMethods };
