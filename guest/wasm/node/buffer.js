// node:buffer. Every Buffer that is made here owns its whole ArrayBuffer: there is no pool.

const { coded } = require("../errors.js");
const { codecs, compare, encodeWithin, isUTF8, lengthUTF8, utf8, utf16le, view } = require("../web/codecs.js");
const { INSPECT, bytesOf, integer, isArrayBuffer, outOfRange, string, wrongType } = require("../web/common.js");
const { addNumberMethods } = require("./buffer-numbers.js");

const MAX_LENGTH = 2 ** 31 - 1;
const MAX_STRING_LENGTH = 2 ** 30 - 1;
const INSPECT_MAX_BYTES = 50;
const { fill, indexOf, lastIndexOf } = Uint8Array.prototype;

/** @param {unknown} encoding */
function codecFor(encoding) {
  const codec = encoding === undefined ? utf8 : codecs[`${encoding}`.toLowerCase()];
  if (!codec) throw coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${encoding}`);
  return codec;
}

/**
 * Returns an argument if it is a Buffer or a Uint8Array, and otherwise throws.
 * @type {(name: string, value: unknown) => Uint8Array}
 */
function checked(name, value) {
  if (!(value instanceof Uint8Array)) throw wrongType(name, "an instance of Buffer or Uint8Array", value);
  return value;
}

/** @type {(value: any, max: number) => number} */
const clamp = (value, max) => Math.min(Math.max(Math.trunc(value) || 0, 0), max);

/**
 * Does the work of `indexOf`, when `step` is 1, and of `lastIndexOf`, when it is -1.
 * @type {(bytes: Uint8Array, value: any, from: any, encoding: any, step: 1 | -1) => number}
 */
function search(bytes, value, from, encoding, step) {
  if (typeof from === "string") {
    encoding = from;
    from = undefined;
  }
  let at = Math.trunc(from);
  if (Number.isNaN(at)) at = step > 0 ? 0 : bytes.length;
  if (at < 0) at += bytes.length;
  const codec = codecFor(encoding);
  let needle;
  if (typeof value === "number") needle = [value & 255];
  else if (typeof value === "string") needle = codec.encode(value);
  else needle = checked("value", value);
  if (!needle.length) return clamp(at, bytes.length);
  const last = bytes.length - needle.length;
  const find = step > 0 ? indexOf : lastIndexOf;
  at = step > 0 ? Math.max(at, 0) : Math.min(at, last);
  // The engine's own search finds each candidate for the first byte, which is much faster than a loop here.
  for (; at >= 0; at += step) {
    at = find.call(bytes, needle[0], at);
    if (at < 0 || at > last) break;
    let same = 1;
    while (same < needle.length && bytes[at + same] === needle[same]) same++;
    if (same === needle.length && (codec !== utf16le || at % 2 === 0)) return at;
  }
  return -1;
}

/**
 * Reverses the bytes within each group of `size`.
 * @type {(buffer: Buffer, size: number) => Buffer}
 */
function swap(buffer, size) {
  if (buffer.length % size) {
    throw coded(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${size * 8}-bits`);
  }
  for (let at = 0; at < buffer.length; at += size) view(buffer, at, at + size).reverse();
  return buffer;
}

class Buffer extends Uint8Array {
  /**
   * @param {any} [source]
   * @param {any} [offset]
   * @param {number} [length]
   */
  constructor(source, offset, length) {
    if (typeof source === "string") {
      const bytes = codecFor(offset && typeof offset === "string" ? offset : undefined).encode(source);
      source = bytes.buffer;
      offset = bytes.byteOffset;
      length = bytes.length;
    }
    super(source, offset, length);
  }

  /**
   * @param {any} value
   * @param {any} [offset]
   * @param {any} [length]
   * @returns {Buffer}
   */
  static from(value, offset, length) {
    if (typeof value === "string") return new Buffer(value, offset);
    if (isArrayBuffer(value)) {
      if (offset > value.byteLength || (offset ?? 0) + length > value.byteLength) {
        const name = offset > value.byteLength ? "offset" : "length";
        throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", `"${name}" is outside of buffer bounds`);
      }
      return new Buffer(value, offset, length);
    }
    if (value && typeof value === "object") {
      const inner = value.valueOf?.();
      if (inner && inner !== value && typeof inner !== "number") return Buffer.from(inner, offset, length);
      if (value.length !== undefined || isArrayBuffer(value.buffer)) return new Buffer(value);
      if (value.type === "Buffer" && Array.isArray(value.data)) return new Buffer(value.data);
      const text = value[Symbol.toPrimitive]?.("string");
      if (typeof text === "string") return new Buffer(text, offset);
    }
    throw wrongType(
      "first",
      "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object",
      value,
    );
  }

  /**
   * @param {number} size
   * @param {unknown} [value]
   * @param {string} [encoding]
   */
  static alloc(size, value, encoding) {
    if (typeof size !== "number") throw wrongType("size", "of type number", size);
    if (!(size >= 0 && size <= MAX_LENGTH)) throw outOfRange("size", `>= 0 && <= ${MAX_LENGTH}`, size);
    const buffer = new Buffer(size);
    return value === undefined ? buffer : buffer.fill(value, 0, buffer.length, encoding);
  }

  /** @param {number} size */
  static allocUnsafe(size) {
    return Buffer.alloc(size);
  }

  /**
   * @param {Uint8Array[]} list
   * @param {number} [length]
   */
  static concat(list, length) {
    if (!Array.isArray(list)) throw wrongType("list", "an instance of Array", list);
    const total = list.reduce((sum, part, i) => sum + checked(`list[${i}]`, part).length, 0);
    const buffer = new Buffer(length === undefined || !list.length ? total : integer("length", length));
    let at = 0;
    for (const part of list) {
      if (at >= buffer.length) break;
      buffer.set(at + part.length > buffer.length ? view(part, 0, buffer.length - at) : part, at);
      at += part.length;
    }
    return buffer;
  }

  /**
   * @param {unknown} value
   * @param {string} [encoding]
   */
  static byteLength(value, encoding) {
    if (typeof value !== "string") return bytesOf("string", value).length;
    const codec = codecs[`${encoding}`.toLowerCase()] ?? utf8;
    if (codec === utf8) return lengthUTF8(value);
    return codec === codecs.hex ? value.length >>> 1 : codec.encode(value).length;
  }

  /**
   * @param {unknown} value
   * @returns {value is Buffer}
   */
  static isBuffer(value) {
    return value instanceof Buffer;
  }

  /** @param {unknown} encoding */
  static isEncoding(encoding) {
    return typeof encoding === "string" && encoding.toLowerCase() in codecs;
  }

  /**
   * @param {Uint8Array} a
   * @param {Uint8Array} b
   */
  static compare(a, b) {
    return compare(checked("buf1", a), checked("buf2", b));
  }

  /**
   * @param {string} [encoding]
   * @returns {string}
   */
  toString(encoding, start = 0, end = this.length) {
    const from = clamp(start, this.length);
    return codecFor(encoding).decode(view(this, from, Math.max(from, clamp(end, this.length))));
  }

  /** @returns {{type: string, data: number[]}} */
  toJSON() {
    return { type: "Buffer", data: Array.from(this) };
  }

  /**
   * @param {string} text
   * @param {any} [offset]
   * @param {any} [length]
   * @param {string} [encoding]
   */
  write(text, offset = 0, length = undefined, encoding = undefined) {
    // The encoding may come in the place of either optional argument before it.
    if (typeof offset === "string") {
      encoding = offset;
      offset = 0;
    } else if (typeof length === "string") {
      encoding = length;
      length = undefined;
    }
    let room = this.length - integer("offset", offset, 0, this.length);
    if (length !== undefined) room = Math.min(room, integer("length", length, 0, this.length));
    const bytes = encodeWithin(codecFor(encoding || undefined), string("string", text), room);
    this.set(bytes, offset);
    return bytes.length;
  }

  /**
   * @param {number} [start]
   * @param {number} [end]
   * @returns {any}
   */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return checked("otherBuffer", other).length === this.length && compare(this, other) === 0;
  }

  /** @param {Uint8Array} target */
  compare(target, targetStart = 0, targetEnd = checked("target", target).length, start = 0, end = this.length) {
    return compare(
      this.subarray(integer("sourceStart", start), integer("sourceEnd", end, 0, this.length)),
      target.subarray(integer("targetStart", targetStart), integer("targetEnd", targetEnd, 0, target.length)),
    );
  }

  /** @param {Uint8Array} target */
  copy(target, targetStart = 0, start = 0, end = this.length) {
    const at = integer("targetStart", Math.floor(targetStart) || 0);
    const from = integer("sourceStart", Math.floor(start) || 0, 0, this.length);
    const to = Math.min(integer("sourceEnd", clamp(end, this.length)), from + checked("target", target).length - at);
    if (to <= from) return 0;
    target.set(view(this, from, to), at);
    return to - from;
  }

  /**
   * @param {any} value
   * @param {any} [start]
   * @param {any} [end]
   * @param {string} [encoding]
   */
  fill(value, start = 0, end = this.length, encoding = undefined) {
    if (typeof start === "string") {
      encoding = start;
      start = 0;
      end = this.length;
    } else if (typeof end === "string") {
      encoding = end;
      end = this.length;
    }
    const part = view(this).subarray(integer("offset", start), integer("end", end, 0, this.length));
    const isPattern = value && (typeof value === "string" || ArrayBuffer.isView(value));
    if (!isPattern) {
      fill.call(part, value);
    } else if (part.length) {
      const pattern =
        typeof value === "string" ? codecFor(encoding || undefined).encode(value) : bytesOf("value", value);
      if (!pattern.length) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "The argument 'value' is invalid");
      part.set(view(pattern, 0, part.length));
      // Each copy doubles the part that is filled.
      for (let done = pattern.length; done < part.length; done *= 2) part.copyWithin(done, 0, done);
    }
    return this;
  }

  /**
   * @param {unknown} value
   * @param {unknown} [from]
   * @param {string} [encoding]
   * @returns {number}
   */
  indexOf(value, from, encoding) {
    return search(this, value, from, encoding, 1);
  }

  /**
   * @param {unknown} value
   * @param {unknown} [from]
   * @param {string} [encoding]
   * @returns {number}
   */
  lastIndexOf(value, from, encoding) {
    return search(this, value, from, encoding, -1);
  }

  /**
   * @param {unknown} value
   * @param {unknown} [from]
   * @param {string} [encoding]
   * @returns {boolean}
   */
  includes(value, from, encoding) {
    return search(this, value, from, encoding, 1) >= 0;
  }

  swap16() {
    return swap(this, 2);
  }

  swap32() {
    return swap(this, 4);
  }

  swap64() {
    return swap(this, 8);
  }

  [INSPECT]() {
    const shown = this.toString("hex", 0, INSPECT_MAX_BYTES).replace(/..(?!$)/g, "$& ");
    const more = this.length - INSPECT_MAX_BYTES;
    const omitted = more > 0 ? ` ... ${more} more byte${more > 1 ? "s" : ""}` : "";
    return `<Buffer ${shown}${omitted}>`;
  }
}
Object.assign(Buffer, { allocUnsafeSlow: Buffer.allocUnsafe });
Object.assign(Buffer.prototype, { toLocaleString: Buffer.prototype.toString });
addNumberMethods(Buffer.prototype);

const { atob, btoa } = /** @type {any} */ (globalThis);

module.exports = {
  Buffer,
  atob,
  btoa,
  isUtf8: (/** @type {unknown} */ input) => isUTF8(bytesOf("input", input)),
  isAscii: (/** @type {unknown} */ input) => bytesOf("input", input).every((byte) => byte < 128),
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  INSPECT_MAX_BYTES,
};
