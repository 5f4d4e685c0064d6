// `host`, `HostError` and `fetch`, on every engine.

const { Error, JSON, Object, String, TypeError } = require("./builtins.js");
const { parseBody, parseLinks, textOf } = require("./answer.js");
const { encodeRequest } = require("./request.js");

/**
 * @typedef {import("./request.js").Options} Options
 * @typedef {{method: string, path: string, status: number, headers: Record<string, string>, body: import("./calls.js").Content}} Answer
 */

const ABSOLUTE = /^\s*([a-z][a-z\d+.-]*:|\/\/)/i;
const QUOTED_LENGTH = 500;

class HostError extends Error {
  /**
   * @param {string} message
   * @param {{code?: string, status?: number, headers?: Record<string, string>, body?: unknown}} [details]
   */
  constructor(message, { code = "status", status = 0, headers = {}, body = null } = {}) {
    super(message);
    this.code = code;
    this.status = status;
    this.headers = headers;
    this.body = body;
  }
}
Object.defineProperty(HostError.prototype, "name", { value: "HostError", writable: true, configurable: true });

const succeeded = (/** @type {number} */ status) => status >= 200 && status <= 299;

/**
 * @param {InstanceType<typeof import("./calls.js").Calls>} calls
 * @param {import("./answer.js").UTF8} utf8
 * @param {(answer: Answer) => unknown} toResponse
 */
function createClient(calls, utf8, toResponse) {
  /**
   * @template T
   * @param {string | undefined} grant
   * @param {string} method
   * @param {unknown} target
   * @param {Options | null | undefined} options
   * @param {(answer: Answer) => T} shape
   */
  async function call(grant, method, target, options, shape) {
    // Dropping a mistaken `params` would turn a filtered DELETE into a whole one.
    for (const name in options) {
      if (name !== "query" && name !== "headers" && name !== "body" && name !== "signal")
        throw new TypeError(`The options are query, headers, body and signal, not ${name}`);
    }
    const request = encodeRequest(grant, method, target, options ?? {});
    const { head, body } = await calls.exchange(request, options?.signal);
    const { error, status, headers } = JSON.parse(head);
    if (error) throw new HostError(`${request.method} ${request.path}: ${error.message}`, { code: error.code });
    return shape({ method: request.method, path: request.path, status, headers: headers ?? {}, body });
  }

  /** @param {Answer} answer */
  function toBody({ method, path, status, headers, body: content }) {
    const body = parseBody(content, headers["content-type"], utf8);
    if (succeeded(status)) return body;
    const start = textOf(content.slice(0, QUOTED_LENGTH), utf8).trim();
    throw new HostError(`${method} ${path} gave ${status}${start && `: ${start}`}`, { status, headers, body });
  }

  /** @param {Answer} answer */
  function toWhole({ status, headers, body: content }) {
    const body = parseBody(content, headers["content-type"], utf8);
    return { status, ok: succeeded(status), headers, body, links: headers.link ? parseLinks(headers.link) : {} };
  }

  /**
   * @param {string} [grant]
   * @returns {object}
   */
  function hostFor(grant) {
    /** @type {(method: string) => (path: string, body?: unknown, options?: Options) => Promise<unknown>} */
    const withBody = (method) => (path, body, options) => call(grant, method, path, { ...options, body }, toBody);
    /** @type {(method: string) => (path: string, options?: Options) => Promise<unknown>} */
    const plain = (method) => (path, options) => call(grant, method, path, options, toBody);
    return {
      get: plain("GET"),
      post: withBody("POST"),
      put: withBody("PUT"),
      patch: withBody("PATCH"),
      delete: plain("DELETE"),
      /** @type {(method: string, path: string, options?: Options) => Promise<unknown>} */
      request: (method, path, options) => call(grant, String(method).toUpperCase(), path, options, toWhole),
      use: (/** @type {string} */ name) => hostFor(String(name)),
    };
  }

  /**
   * @param {string | {url: string}} input
   * @param {Options & {method?: string}} [init]
   */
  async function fetch(input, init) {
    const path = String((typeof input === "object" && input?.url) || input);
    if (ABSOLUTE.test(path))
      throw new TypeError('There is no network. Call a granted route by its path, as in fetch("/orders")');
    const { method, query, headers, body, signal } = init ?? {};
    return call(undefined, String(method ?? "GET").toUpperCase(), path, { query, headers, body, signal }, toResponse);
  }

  return { host: hostFor(), HostError, fetch };
}

module.exports = { createClient, succeeded };
