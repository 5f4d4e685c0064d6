// node:crypto: hashes and random numbers. The host does the hashing, but a hash's state is kept here as bytes,
// so a hash in progress survives a snapshot.

const { coded } = require("../errors.js");
const { codecs, view } = require("../web/codecs.js");
const { bytesOf, integer, outOfRange, string, wrongType } = require("../web/common.js");
const { absorb, crypto, fillRandom } = require("../web/crypto.js");
const host = require("../web/host.js");
const { Buffer } = require("./buffer.js");

/**
 * The supported hashes, each with the bytes in its block, which HMAC needs.
 * @type {Record<string, number>}
 */
const BLOCK_SIZES = {
  md5: 64,
  sha1: 64,
  sha224: 64,
  sha256: 64,
  "sha3-224": 144,
  "sha3-256": 136,
  "sha3-384": 104,
  "sha3-512": 72,
  sha384: 128,
  sha512: 128,
  "sha512-224": 128,
  "sha512-256": 128,
};

const getHashes = () => Object.keys(BLOCK_SIZES);

/**
 * Returns the host's name for an algorithm. If there is none, it throws an error with that `code`.
 * @param {unknown} algorithm
 * @param {string} [code]
 */
function hashName(algorithm, code) {
  const name = string("algorithm", algorithm)
    .toLowerCase()
    .replace(/^rsa-/, "")
    .replace(/^sha2?-/, "sha")
    .replace("/", "-");
  if (Object.hasOwn(BLOCK_SIZES, name)) return name;
  const message = `Digest method not supported: ${algorithm}. Use ${getHashes().join(", ")}`;
  throw code ? coded(TypeError, code, message) : new Error(message);
}

/**
 * Returns the bytes of an argument that may be a string or binary data.
 * @type {(name: string, data: unknown, encoding?: string) => Uint8Array}
 */
function input(name, data, encoding) {
  if (typeof data === "string") return Buffer.from(data, Buffer.isEncoding(encoding) ? encoding : undefined);
  if (data && typeof data === "object") return bytesOf(name, data);
  throw wrongType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

/**
 * Returns bytes as a string in the encoding, or as a Buffer if there is no such encoding.
 * @type {(bytes: Uint8Array, encoding?: string) => string | Uint8Array}
 */
const output = (bytes, encoding) => codecs[`${encoding}`.toLowerCase()]?.decode(bytes) ?? Buffer.from(bytes);

/** @type {(name: string, state: Uint8Array | undefined, bytes: Uint8Array) => Uint8Array} */
const sum = (name, state, bytes) => host.hashDigest(name, absorb(name, state, bytes));

class Hash {
  #name;
  #state;
  #done = false;

  /**
   * @param {string} name
   * @param {Uint8Array} [state]
   */
  constructor(name, state) {
    this.#name = hashName(name);
    this.#state = state;
  }

  /** Returns the state, or throws if the digest has been taken. */
  #open() {
    if (this.#done) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#state;
  }

  /**
   * @param {unknown} data
   * @param {string} [encoding]
   */
  update(data, encoding) {
    this.#state = absorb(this.#name, this.#open(), input("data", data, encoding));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const bytes = host.hashDigest(this.#name, this.#open());
    this.#done = true;
    return output(bytes, encoding);
  }

  copy() {
    return new Hash(this.#name, this.#open());
  }
}

/** RFC 2104. */
class Hmac {
  #name;
  #inner;
  /** @type {Uint8Array | undefined} */
  #outer;

  /**
   * @param {string} algorithm
   * @param {unknown} key
   */
  constructor(algorithm, key) {
    const name = hashName(algorithm, "ERR_CRYPTO_INVALID_DIGEST");
    const bytes = input("key", key);
    const block = new Uint8Array(BLOCK_SIZES[name]);
    block.set(bytes.length > block.length ? sum(name, undefined, bytes) : bytes);
    const [inner, outer] = [0x36, 0x5c].map((pad) => block.map((byte) => byte ^ pad));
    this.#name = name;
    this.#inner = new Hash(name).update(inner);
    this.#outer = absorb(name, undefined, outer);
  }

  /**
   * @param {unknown} data
   * @param {string} [encoding]
   */
  update(data, encoding) {
    this.#inner.update(data, encoding);
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const outer = this.#outer;
    this.#outer = undefined;
    // Node answers a second call with nothing, where a Hash throws.
    if (!outer) return output(new Uint8Array(), encoding);
    const innerDigest = input("data", this.#inner.digest());
    return output(sum(this.#name, outer, innerDigest), encoding);
  }
}

/** @param {number} size */
function randomBytes(size) {
  return randomFillSync(Buffer.alloc(size));
}

/**
 * @template T
 * @param {T} buffer
 * @param {number} [size]
 */
function randomFillSync(buffer, offset = 0, size = undefined) {
  const bytes = bytesOf("buf", buffer);
  const unit = /** @type {any} */ (buffer).BYTES_PER_ELEMENT ?? 1;
  const start = integer("offset", offset, 0, bytes.length / unit) * unit;
  const end = size === undefined ? undefined : start + integer("size", size, 0, (bytes.length - start) / unit) * unit;
  fillRandom(view(bytes, start, end));
  return buffer;
}

/**
 * @param {number} min
 * @param {number} [max]
 */
function randomInt(min, max) {
  if (max === undefined) {
    max = min;
    min = 0;
  }
  if (!Number.isSafeInteger(min)) throw wrongType("min", "a safe integer", min);
  if (!Number.isSafeInteger(max)) throw wrongType("max", "a safe integer", max);
  if (max <= min) throw outOfRange("max", `greater than the value of "min" (${min})`, max);
  const range = integer("max - min", max - min, 1, 2 ** 48 - 1);
  for (;;) {
    // A draw from the last, partial run of the range would favour small results.
    const draw = randomFillSync(new Uint8Array(6)).reduce((value, byte) => value * 256 + byte);
    if (draw < 2 ** 48 - (2 ** 48 % range)) return min + (draw % range);
  }
}

/** @type {(password: unknown, salt: unknown, iterations: number, length: number, digest: string) => unknown} */
const pbkdf2Sync = (password, salt, iterations, length, digest) =>
  output(
    host.pbkdf2(
      hashName(digest, "ERR_CRYPTO_INVALID_DIGEST"),
      input("password", password),
      input("salt", salt),
      integer("iterations", iterations, 1, 2 ** 31 - 1),
      integer("keylen", length),
    ),
  );

/**
 * @param {unknown} first
 * @param {unknown} second
 */
function timingSafeEqual(first, second) {
  const a = bytesOf("buf1", first);
  const b = bytesOf("buf2", second);
  if (a.length !== b.length) {
    throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
  }
  return a.reduce((difference, byte, i) => difference | (byte ^ b[i]), 0) === 0;
}

/**
 * Wraps a function so that it takes a Node-style callback as its last argument. Unless `needed` is set, it also
 * works without one, and then returns its result.
 * @type {(run: (...args: any[]) => unknown, needed?: boolean) => (...args: any[]) => any}
 */
const withCallback =
  (run, needed) =>
  (...args) => {
    const callback = args.at(-1);
    if (typeof callback !== "function") {
      if (needed) throw wrongType("callback", "of type function", undefined);
      return run(...args);
    }
    const result = run(...args.slice(0, -1));
    require("./timers.js").setImmediate(callback, null, result);
  };

module.exports = {
  Hash,
  Hmac,
  createHash: (/** @type {string} */ algorithm) => new Hash(algorithm),
  createHmac: (/** @type {string} */ algorithm, /** @type {unknown} */ key) => new Hmac(algorithm, key),
  /** @type {(algorithm: string, data: unknown, encoding?: string) => unknown} */
  hash: (algorithm, data, encoding = "hex") => new Hash(algorithm).update(data).digest(encoding),
  getHashes,
  pbkdf2: withCallback(pbkdf2Sync, true),
  pbkdf2Sync,
  randomBytes: withCallback(randomBytes),
  randomFill: withCallback(randomFillSync, true),
  randomFillSync,
  randomInt: withCallback(randomInt),
  randomUUID: crypto.randomUUID,
  getRandomValues: crypto.getRandomValues,
  timingSafeEqual,
  webcrypto: crypto,
  subtle: crypto.subtle,
};

const supported = Object.keys(module.exports).join(", ");
const UNSUPPORTED =
  "createCipheriv createDecipheriv createSign createVerify generateKeyPairSync hkdfSync scrypt scryptSync sign verify";
for (const name of UNSUPPORTED.split(" ")) {
  const value = () => {
    throw coded(Error, "ERR_NOT_SUPPORTED", `crypto.${name}() is not supported. node:crypto has ${supported}`);
  };
  Object.defineProperty(module.exports, name, { value, configurable: true, writable: true });
}
