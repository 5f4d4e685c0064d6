// node:zlib. The host does the work, on all of the data at once, so a stream gives nothing until its input has ended.

const host = require("../host.js");
const { coded } = require("../errors.js");
const { bytesOf } = require("../web/common.js");
const { setImmediate } = require("./timers.js");

const { Buffer } = /** @type {any} */ (require("./buffer.js"));

/** @typedef {{level?: number, maxOutputLength?: number}} Options */
/** @typedef {(bytes: Uint8Array, limit: number, level: number) => Uint8Array} Codec */

const constants = { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 };
const GZIP_FIRST_BYTE = 0x1f;

/** @type {Record<string, Codec>} */
const codecs = {
  gzip: (bytes, limit, level) => host.compress("gzip", bytes, limit, level),
  deflate: (bytes, limit, level) => host.compress("zlib", bytes, limit, level),
  deflateRaw: (bytes, limit, level) => host.compress("raw", bytes, limit, level),
  gunzip: (bytes, limit) => host.decompress("gzip", bytes, limit),
  inflate: (bytes, limit) => host.decompress("zlib", bytes, limit),
  inflateRaw: (bytes, limit) => host.decompress("raw", bytes, limit),
  unzip: (bytes, limit) => host.decompress(bytes[0] === GZIP_FIRST_BYTE ? "gzip" : "zlib", bytes, limit),
};

/** @type {(codec: Codec, data: unknown, options?: Options) => unknown} */
function convert(codec, data, options) {
  const { level = constants.Z_DEFAULT_COMPRESSION, maxOutputLength = Infinity } = options ?? {};
  const bytes = typeof data === "string" ? Buffer.from(data) : bytesOf("buffer", data);
  return Buffer.from(codec(bytes, Math.min(maxOutputLength, 2 ** 31), level).buffer);
}

/** @type {(codec: Codec, data: unknown, options: Options | undefined, callback: Function) => void} */
function convertAndCall(codec, data, options, callback) {
  let result;
  try {
    result = convert(codec, data, options);
  } catch (error) {
    callback(error);
    return;
  }
  callback(null, result);
}

/** @type {(codec: Codec, options?: Options) => unknown} */
function createStream(codec, options) {
  const { Transform } = require("../module-names.js").stream?.() ?? {};
  /** @type {Uint8Array[]} */
  const chunks = [];
  return new Transform({
    /** @type {(chunk: Uint8Array, encoding: string, callback: Function) => void} */
    transform(chunk, _encoding, callback) {
      chunks.push(chunk);
      callback();
    },
    flush: (/** @type {Function} */ callback) => convertAndCall(codec, Buffer.concat(chunks), options, callback),
  });
}

/** @type {Record<string, Function | object>} */
const zlib = { constants };

for (const [name, codec] of Object.entries(codecs)) {
  zlib[`${name}Sync`] = convert.bind(null, codec);
  zlib[`create${name.replace(/^./, (first) => first.toUpperCase())}`] = createStream.bind(null, codec);
  zlib[name] = (/** @type {unknown} */ data, /** @type {any[]} */ ...rest) => {
    const callback = rest.pop();
    if (typeof callback !== "function") {
      throw coded(TypeError, "ERR_INVALID_ARG_TYPE", 'The "callback" argument must be of type function.');
    }
    setImmediate(() => convertAndCall(codec, data, rest[0], callback));
  };
}

for (const name of ["brotliCompress", "brotliCompressSync", "brotliDecompress", "brotliDecompressSync"]) {
  zlib[name] = () => {
    throw coded(Error, "ERR_NOT_SUPPORTED", `zlib.${name} is not in this sandbox, which has gzip and deflate`);
  };
}

module.exports = zlib;
