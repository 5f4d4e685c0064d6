// The Response that `fetch` resolves to. It has no streams and no blobs.

const { bytesOf, textOf } = require("../../shared/api/answer.js");
const { succeeded } = require("../../shared/api/client.js");
const { parseExact } = require("../../shared/api/json.js");
const { brand } = require("../web/common.js");

/**
 * Returns a stand-in for Headers: a sorted Map whose `get` and `has` ignore case.
 * @param {Record<string, string>} fields
 */
function toHeaders(fields) {
  const map = new Map(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1)));
  return Object.defineProperties(map, {
    get: { value: (/** @type {string} */ name) => Map.prototype.get.call(map, `${name}`.toLowerCase()) ?? null },
    has: { value: (/** @type {string} */ name) => Map.prototype.has.call(map, `${name}`.toLowerCase()) },
  });
}

class Response {
  #answer;
  #platform;
  bodyUsed = false;
  redirected = false;
  statusText = "";

  /**
   * @param {import("../../shared/api/client.js").Answer} answer
   * @param {import("../../shared/api/answer.js").Platform} platform
   */
  constructor(answer, platform) {
    this.#answer = answer;
    this.#platform = platform;
    this.status = answer.status;
    this.ok = succeeded(answer.status);
    this.url = answer.path;
    this.headers = toHeaders(answer.headers);
  }

  /** Returns the answer, or throws if its body has been read. */
  #unread() {
    if (this.bodyUsed) throw new TypeError("Body is unusable: Body has already been read");
    return this.#answer;
  }

  /** Returns the body, which can be read only once. */
  #take() {
    const { body } = this.#unread();
    this.bodyUsed = true;
    return body;
  }

  clone() {
    return new Response(this.#unread(), this.#platform);
  }

  async text() {
    return textOf(this.#take(), this.#answer.headers["content-type"], this.#platform);
  }

  async json() {
    return parseExact(await this.text(), this.#platform);
  }

  async bytes() {
    return bytesOf(this.#take(), this.#platform).slice();
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }
}
brand(Response, ["status", "headers", "bodyUsed", "ok", "url"]);

module.exports = { Response };
