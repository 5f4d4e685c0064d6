// Converts strings to bytes and back, in each of Node's encodings. Long data goes to the host in pieces, because
// a cell cannot be interrupted during a host function.

const host = require("./host.js");

/** The most bytes, or UTF-16 units, in one piece. Even as UTF-8, that is within the host's limit of 1 MiB. */
const PIECE = 1 << 18;

/**
 * Returns part of `bytes` as a plain Uint8Array that shares its memory, even if `bytes` is a Buffer.
 * @type {(bytes: Uint8Array, start?: number, end?: number) => Uint8Array}
 */
const view = (bytes, start = 0, end = bytes.length) =>
  new Uint8Array(bytes.buffer, bytes.byteOffset + start, Math.min(end, bytes.length) - start);

/**
 * Calls `use` with each piece of a text.
 * @type {(text: string, use: (piece: string) => void) => void}
 */
function eachText(text, use) {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + PIECE;
    const endsInHighSurrogate = text.charCodeAt(end - 1) >> 10 === 0x36;
    if (endsInHighSurrogate) end--;
    use(text.slice(start, end));
  }
}

/**
 * Counts the bytes before end that begin a UTF-8 character without completing it.
 * @type {(bytes: Uint8Array, end: number) => number}
 */
function unfinished(bytes, end) {
  for (let count = 1; count <= 3 && count <= end; count++) {
    const lead = bytes[end - count];
    if (lead >> 6 === 2) continue; // This is a continuation byte.
    const characterBytes = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || count >= characterBytes) break;
    // Some lead bytes limit the second, to rule out overlong forms, surrogates and what is past U+10FFFF.
    const min = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
    const max = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
    const second = count > 1 ? bytes[end - count + 1] : min;
    return second >= min && second <= max ? count : 0;
  }
  return 0;
}

/**
 * Calls `use` with each piece of `bytes`, and returns the results. No piece ends inside a UTF-8 character.
 * @type {<T>(bytes: Uint8Array, use: (piece: Uint8Array) => T) => T[]}
 */
function mapBytes(bytes, use) {
  if (bytes.length <= PIECE) return [use(bytes)];
  const results = [];
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = start + PIECE;
    if (end < bytes.length) end -= unfinished(bytes, end);
    results.push(use(view(bytes, start, end)));
  }
  return results;
}

/** @param {string} text */
function lengthUTF8(text) {
  let length = 0;
  eachText(text, (piece) => {
    length += host.lengthUTF8(piece);
  });
  return length;
}

/**
 * Makes a host's `encode` function work on text of any length. `measure` gives the length of the result.
 * @type {(encode: typeof host.encodeUTF8, measure: (text: string) => number) => typeof host.encodeUTF8}
 */
const encoder = (encode, measure) => (text) => {
  if (text.length <= PIECE) return encode(text);
  const bytes = new Uint8Array(measure(text));
  let at = 0;
  eachText(text, (piece) => {
    const part = encode(piece);
    bytes.set(part, at);
    at += part.length;
  });
  return bytes;
};

/**
 * Copies a text's UTF-16 units into `units`, and returns those as bytes.
 * @type {(text: string, units: Uint8Array<ArrayBuffer> | Uint16Array<ArrayBuffer>) => Uint8Array<ArrayBuffer>}
 */
function codeUnits(text, units) {
  for (let i = 0; i < text.length; i++) units[i] = text.charCodeAt(i);
  return new Uint8Array(units.buffer);
}

/** @param {Uint8Array} bytes */
function decodeUTF16(bytes) {
  const parts = [];
  const end = bytes.length - (bytes.length % 2);
  for (let at = 0; at < end; at += 8192) {
    // A Uint16Array needs an even offset, which a copy has.
    const aligned = view(bytes, at, Math.min(end, at + 8192)).slice();
    parts.push(Reflect.apply(String.fromCharCode, null, new Uint16Array(aligned.buffer)));
  }
  return parts.join("");
}

/**
 * Decodes base64 as leniently as Node, which takes both alphabets, skips other characters and stops at padding.
 * @param {string} text
 */
function fromBase64(text) {
  for (const alphabet of /** @type {const} */ (["base64", "base64url"])) {
    try {
      return Uint8Array.fromBase64(text, { alphabet });
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  const clean = text
    .split("=", 1)[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z0-9+/]+/g, "");
  return Uint8Array.fromBase64(clean.length % 4 === 1 ? clean.slice(0, -1) : clean);
}

/**
 * Decodes hex as Node does, which stops at the first pair that is not hexadecimal.
 * @param {string} text
 */
function fromHex(text) {
  try {
    return Uint8Array.fromHex(text);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const end = `${text}.`.search(/[^0-9a-f]/i);
    return Uint8Array.fromHex(text.slice(0, end - (end % 2)));
  }
}

/** @typedef {{encode(text: string): Uint8Array<ArrayBuffer>, decode(bytes: Uint8Array): string}} Codec */

/** @type {Codec} */
const utf8 = {
  encode: encoder(host.encodeUTF8, lengthUTF8),
  decode: (bytes) => mapBytes(bytes, host.decodeUTF8).join(""),
};
/** @type {Codec} */
const latin1 = {
  // A lone surrogate would reach the host as U+FFFD, so such text is encoded here.
  encode: encoder(
    (text) => (text.isWellFormed() ? host.encodeLatin1(text) : codeUnits(text, new Uint8Array(text.length))),
    (text) => text.length,
  ),
  decode: (bytes) => mapBytes(bytes, host.decodeLatin1).join(""),
};
/** @type {Codec} */
const utf16le = { encode: (text) => codeUnits(text, new Uint16Array(text.length)), decode: decodeUTF16 };

/**
 * The codecs by each of their names, in lower case.
 * @type {Record<string, Codec | undefined>}
 */
const codecs = Object.assign(
  Object.create(null),
  {
    utf8,
    "utf-8": utf8,
    latin1,
    binary: latin1,
    utf16le,
    "utf-16le": utf16le,
    ucs2: utf16le,
    "ucs-2": utf16le,
  },
  /** @satisfies {Record<string, Codec>} */ ({
    ascii: {
      encode: latin1.encode,
      decode: (bytes) =>
        latin1.decode(bytes).replace(/[\x80-\xff]/g, (c) => String.fromCharCode(c.charCodeAt(0) & 127)),
    },
    hex: { encode: fromHex, decode: (bytes) => bytes.toHex() },
    base64: { encode: fromBase64, decode: (bytes) => bytes.toBase64() },
    base64url: { encode: fromBase64, decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }) },
  }),
);

/** @param {Uint8Array} bytes */
const isUTF8 = (bytes) => !mapBytes(bytes, host.isUTF8).includes(false);

/** @type {(a: Uint8Array, b: Uint8Array) => number} */
function compare(a, b) {
  if (a.length <= PIECE && b.length <= PIECE) return host.compareBytes(a, b);
  for (let at = 0; at < a.length && at < b.length; at += PIECE) {
    const order = host.compareBytes(view(a, at, at + PIECE), view(b, at, at + PIECE));
    if (order) return order;
  }
  return Math.sign(a.length - b.length);
}

/**
 * Encodes as many whole characters as fit in room bytes.
 * @type {(codec: Codec, text: string, room: number) => Uint8Array}
 */
function encodeWithin(codec, text, room) {
  const bytes = codec.encode(codec === utf8 ? text.slice(0, room + 1) : text);
  if (bytes.length <= room) return bytes;
  if (codec === utf8) return view(bytes, 0, room - unfinished(bytes, room));
  return view(bytes, 0, codec === utf16le ? room - (room % 2) : room);
}

module.exports = {
  codecs,
  compare,
  encodeWithin,
  isUTF8,
  latin1,
  lengthUTF8,
  mapBytes,
  unfinished,
  utf8,
  utf16le,
  view,
};
