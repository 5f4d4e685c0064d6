// The `crypto` global. Random bytes are never kept for later use, because every copy of a snapshot would then
// give the same ones.

const { random } = require("../host.js");
const { mapBytes } = require("./codecs.js");
const { brand, bytesOf, domException } = require("./common.js");
const host = require("./host.js");

/** The most bytes that the host's `random` gives at once. */
const MAX_RANDOM = 1 << 20;

/** @param {Uint8Array} bytes */
function fillRandom(bytes) {
  for (let at = 0; at < bytes.length; at += MAX_RANDOM) {
    bytes.set(random(Math.min(bytes.length - at, MAX_RANDOM)), at);
  }
}

/**
 * Feeds bytes to a hash, and returns its new state. An undefined state starts a new hash.
 * @type {(name: string, state: Uint8Array | undefined, bytes: Uint8Array) => Uint8Array | undefined}
 */
function absorb(name, state, bytes) {
  mapBytes(bytes, (piece) => {
    state = host.hashUpdate(name, state, piece);
  });
  return state;
}

class SubtleCrypto {
  /**
   * @param {any} algorithm
   * @param {unknown} data
   */
  async digest(algorithm, data) {
    const bytes = bytesOf("data", data);
    const bits = /^sha-(1|256|384|512)$/i.exec(algorithm?.name ?? algorithm)?.[1];
    if (!bits)
      throw domException("Unrecognized algorithm name. Use SHA-1, SHA-256, SHA-384 or SHA-512", "NotSupportedError");
    return host.hashDigest(`sha${bits}`, absorb(`sha${bits}`, undefined, bytes)).buffer;
  }
}
const UNSUPPORTED =
  "decrypt deriveBits deriveKey encrypt exportKey generateKey importKey sign unwrapKey verify wrapKey";
for (const name of UNSUPPORTED.split(" ")) {
  const message = `crypto.subtle has digest, not ${name}. node:crypto has createHmac and pbkdf2Sync`;
  const value = () => Promise.reject(domException(message, "NotSupportedError"));
  Object.defineProperty(SubtleCrypto.prototype, name, { value, configurable: true, writable: true });
}
const subtle = new SubtleCrypto();

class Crypto {
  get subtle() {
    return subtle;
  }

  /**
   * @template T
   * @param {T} array
   */
  getRandomValues(array) {
    if (!ArrayBuffer.isView(array) || !/int/i.test(Object.prototype.toString.call(array))) {
      throw domException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
    }
    if (array.byteLength > 65536) throw domException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
    fillRandom(bytesOf("array", array));
    return array;
  }

  randomUUID() {
    const bytes = random(16);
    // These bits mark a UUID as version 4, of the standard variant.
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }
}
brand(Crypto);
brand(SubtleCrypto);

module.exports = { crypto: new Crypto(), absorb, fillRandom };
