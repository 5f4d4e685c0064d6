// An API call that uploads files, or saves its answer as one. A file can be far larger than a message, so it
// goes to or from the broker in pieces.

const { Error, JSON, Symbol, TypeError, Uint8Array } = require("./builtins.js");
const { bytesOf } = require("./answer.js");
const { listParts } = require("./parts.js");
const { encodeRequest } = require("./request.js");

/**
 * @typedef {import("./client.js").Answer} Answer
 * @typedef {import("./calls.js").Content} Content
 * @typedef {import("./parts.js").Part} Part
 * @typedef {object} Client
 * @property {InstanceType<typeof import("./calls.js").Calls>} calls
 * @property {import("./answer.js").Platform} platform
 * @property {(request: {method: string, path: string}, message: import("./calls.js").Message) => Answer} toAnswer
 * @typedef {{grant: string | undefined, method: string, target: unknown, options: import("./request.js").Options}} Call
 */

const PIECE_BYTES = 1 << 20;
/** How much of the files' content can go with the request itself. */
const INLINE_BYTES = 128 << 10;

class FileCall {
  #client;
  #call;
  /** @type {number[]} The IDs of the files that the broker holds for this call. */
  #held = [];

  /**
   * @param {Client} client
   * @param {Call} call
   */
  constructor(client, call) {
    this.#client = client;
    this.#call = call;
  }

  /** @returns {Promise<Answer>} */
  async run() {
    const { calls, toAnswer } = this.#client;
    const { grant, method, target, options } = this.#call;
    const { files, saveTo, signal } = options;
    if (saveTo !== undefined) this.#checkDestination(saveTo);
    try {
      const isUpload = files !== undefined || /** @type {any} */ (options.body)?.[Symbol.toStringTag] === "FormData";
      const upload = isUpload ? await calls.inTurn(() => this.#stage()) : undefined;
      const body = upload ? upload.body : options.body;
      const more = { save: saveTo === undefined ? undefined : /** @type {const} */ (true), parts: upload?.parts };
      const request = encodeRequest(grant, method, target, { ...options, body }, more);
      const answer = toAnswer(request, await calls.exchange(request, signal));
      const { file } = answer;
      if (!file) return answer;
      if (file.id) this.#held.push(file.id);
      const path = /** @type {string} */ (saveTo);
      await calls.inTurn(() => this.#save(answer, path));
      return { ...answer, saved: { path, size: file.size, sha256: file.sha256 } };
    } finally {
      for (const file of this.#held) await calls.exchange(transferMessage({ op: "close", file }));
    }
  }

  /**
   * Throws unless a file can be written there. That is better known before a call that changes something.
   * @param {unknown} path
   */
  #checkDestination(path) {
    if (typeof path !== "string" || path === "" || path.endsWith("/"))
      throw new TypeError('saveTo is the path of a file, such as "export.csv"');
    const fs = this.#client.platform.fs();
    const folder = path.slice(0, path.lastIndexOf("/") + 1);
    if (folder) fs.mkdirSync(folder, { recursive: true });
    if (fs.existsSync(path) && fs.statSync(path).isDirectory()) throw new TypeError(`saveTo names a folder: ${path}`);
    const partial = this.#partialName(path);
    fs.writeFileSync(partial, "");
    fs.unlinkSync(partial);
  }

  /**
   * Returns an unused name for a file that is not whole yet.
   * @param {string} path
   */
  #partialName(path) {
    let name = `${path}.part`;
    while (this.#client.platform.fs().existsSync(name)) name += "~";
    return name;
  }

  /**
   * Writes an answer beside its destination, and then renames it, so that a failure leaves what was there.
   * @param {Answer} answer
   * @param {string} path
   */
  async #save({ body, file, status }, path) {
    const { platform } = this.#client;
    const fs = platform.fs();
    const partial = this.#partialName(path);
    try {
      fs.writeFileSync(partial, body);
      for (let offset = 0; file?.id && offset < file.size; offset += PIECE_BYTES) {
        const piece = await this.#transfer({ op: "read", file: file.id, offset });
        fs.appendFileSync(partial, piece.body);
      }
      fs.renameSync(partial, path);
    } catch (error) {
      fs.rmSync(partial, { force: true });
      // Say that the call was made, or the code's author might think it safe to make again.
      if (error instanceof Error) error.message += ` (the call was made and gave ${status}, but ${path} was not saved)`;
      throw error;
    }
  }

  /** Sends the large files ahead, and returns the request's parts and the content of the others. */
  async #stage() {
    const { platform } = this.#client;
    const { body, files } = this.#call.options;
    const parts = [];
    /** @type {Uint8Array[]} */
    const inline = [];
    let inlineBytes = 0;
    for (const { path, content, ...part } of await listParts(body, files)) {
      const given = content === undefined ? undefined : bytesOf(content, platform);
      const size = given?.length ?? platform.fs().statSync(path).size;
      if (part.filename && inlineBytes + size > INLINE_BYTES && size > 0) {
        parts.push({ ...part, file: await this.#send(given ? slices(given) : this.#pieces(path)) });
        continue;
      }
      const bytes = given ?? platform.fs().readFileSync(path);
      parts.push({ ...part, size: bytes.length });
      inline.push(bytes);
      inlineBytes += bytes.length;
    }
    return { parts, body: joined(inline, inlineBytes) };
  }

  /**
   * Yields a work file's content. Each piece is overwritten by the next.
   * @param {string | undefined} path
   */
  *#pieces(path) {
    const fs = this.#client.platform.fs();
    const descriptor = fs.openSync(path, "r");
    const buffer = new Uint8Array(PIECE_BYTES);
    try {
      for (;;) {
        const count = fs.readSync(descriptor, buffer, 0, PIECE_BYTES, null);
        if (count === 0) return;
        yield buffer.subarray(0, count);
      }
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /**
   * Gives the broker a file, and returns its ID.
   * @param {Iterable<Uint8Array>} pieces
   */
  async #send(pieces) {
    let id = 0;
    for (const piece of pieces) {
      const { file } = await this.#transfer({ op: "write", file: id }, piece);
      if (id === 0 && file) {
        id = file.id;
        this.#held.push(id);
      }
    }
    return id;
  }

  /**
   * @param {object} step
   * @param {Content} [body]
   */
  async #transfer(step, body) {
    const { calls, toAnswer } = this.#client;
    const { method, target, options } = this.#call;
    options.signal?.throwIfAborted();
    return toAnswer({ method, path: `${target}` }, await calls.exchange(transferMessage(step, body)));
  }
}

/** @type {(transfer: object, body?: Content) => import("./calls.js").Message} */
const transferMessage = (transfer, body = "") => ({ header: `${JSON.stringify({ transfer })}\n`, body });

/** @param {Uint8Array} bytes */
function* slices(bytes) {
  for (let start = 0; start < bytes.length; start += PIECE_BYTES) yield bytes.subarray(start, start + PIECE_BYTES);
}

/** @type {(pieces: Uint8Array[], length: number) => Uint8Array} */
function joined(pieces, length) {
  const all = new Uint8Array(length);
  let end = 0;
  for (const piece of pieces) {
    all.set(piece, end);
    end += piece.length;
  }
  return all;
}

module.exports = { FileCall };
