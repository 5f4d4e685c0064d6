// TextEncoder and TextDecoder.

const host = require("./host.js");
const { coded } = require("../errors.js");
const { encodeWithin, isUTF8, latin1, unfinished, utf8, utf16le, view } = require("./codecs.js");
const { brand, bytesOf, string, wrongType } = require("./common.js");

/** How much the host decodes at a time, between which a cell can be interrupted. */
const PIECE_BYTES = 256 << 10;

/** Where windows-1252 differs from Latin-1: the bytes from 0x80 to 0x9f. */
const WINDOWS = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

/** @type {(first: ArrayLike<number>, second: Uint8Array) => Uint8Array} */
function joined(first, second) {
  if (first.length === 0) return second;
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(input = "") {
    return utf8.encode(`${input}`);
  }

  /**
   * @param {string} source
   * @param {Uint8Array} target
   */
  encodeInto(source, target) {
    if (!(target instanceof Uint8Array)) throw wrongType("dest", "an instance of Uint8Array", target);
    const bytes = encodeWithin(utf8, string("src", source), target.length);
    target.set(bytes);
    return { read: utf8.decode(bytes).length, written: bytes.length };
  }
}

class TextDecoder {
  #encoding;
  #fatal;
  #ignoreBOM;
  /** The start of a character that the last piece of a stream left unfinished. */
  #held = new Uint8Array();
  /** Whether the stream has given any text yet. A byte order mark counts only before that. */
  #started = false;

  /** @param {{fatal?: boolean, ignoreBOM?: boolean} | null} [options] */
  constructor(label = "utf-8", options = null) {
    this.#encoding = host.encodingName(`${label}`.slice(0, 100));
    if (!this.#encoding) {
      const message = `The "${label}" encoding is not supported`;
      throw coded(RangeError, "ERR_ENCODING_NOT_SUPPORTED", message);
    }
    this.#fatal = !!options?.fatal;
    this.#ignoreBOM = !!options?.ignoreBOM;
  }

  get encoding() {
    return this.#encoding;
  }

  get fatal() {
    return this.#fatal;
  }

  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  /**
   * @param {unknown} [input]
   * @param {{stream?: boolean} | null} [options]
   */
  decode(input = new Uint8Array(), options = null) {
    let bytes = bytesOf("input", input);
    if (this.#encoding === "windows-1252") {
      return latin1.decode(bytes).replace(/[\x80-\x9f]/g, (c) => WINDOWS[c.charCodeAt(0) - 0x80]);
    }
    bytes = joined(this.#held, bytes);
    if (this.#encoding !== "utf-8" && this.#encoding !== "utf-16le") return this.#decodeOnHost(bytes, !options?.stream);
    const isUTF16 = this.#encoding === "utf-16le";
    // `end` is where the last whole character ends.
    let end = bytes.length;
    if (isUTF16) {
      end -= end % 2;
      const endsInHighSurrogate = bytes[end - 1] >> 2 === 0x36;
      if (endsInHighSurrogate) end -= 2;
    } else {
      end -= unfinished(bytes, end);
    }
    const whole = view(bytes, 0, end);
    const cutShort = !options?.stream && end < bytes.length;
    const text = (isUTF16 ? utf16le : utf8).decode(whole);
    if (this.#fatal && (cutShort || !(isUTF16 ? text.isWellFormed() : isUTF8(whole)))) this.#refuse();
    const skipsBOM = !this.#started && !this.#ignoreBOM && text[0] === "\ufeff";
    this.#held = bytes.slice(options?.stream ? end : bytes.length);
    this.#started = !!options?.stream && (this.#started || text !== "");
    const wellFormed = isUTF16 ? text.toWellFormed() : text;
    return wellFormed.slice(skipsBOM ? 1 : 0) + (cutShort ? "\ufffd" : "");
  }

  /**
   * @param {Uint8Array} bytes
   * @param {boolean} ends whether the stream ends with them
   */
  #decodeOnHost(bytes, ends) {
    let text = "";
    let held = /** @type {number[]} */ ([]);
    for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
      const end = Math.min(start + PIECE_BYTES, bytes.length);
      const decode = ends && end === bytes.length ? host.decodeLast : host.decodePiece;
      const piece = decode(this.#encoding, joined(held, view(bytes, start, end)));
      text += piece.text;
      held = piece.held;
    }
    if (this.#fatal && text.includes("\ufffd")) this.#refuse();
    const skipsBOM = this.#encoding === "utf-16be" && !this.#started && !this.#ignoreBOM && text[0] === "\ufeff";
    this.#held = new Uint8Array(held);
    this.#started = !ends && (this.#started || text !== "");
    return skipsBOM ? text.slice(1) : text;
  }

  #refuse() {
    this.#held = new Uint8Array();
    this.#started = false;
    const message = `The encoded data was not valid for encoding ${this.#encoding}`;
    throw coded(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", message);
  }
}
brand(TextEncoder, ["encoding"]);
brand(TextDecoder, ["encoding", "fatal", "ignoreBOM"]);

module.exports = { TextEncoder, TextDecoder };
