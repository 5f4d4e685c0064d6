// The globals through which a cell calls a granted API, on every engine: `host`, `HostError` and `fetch`.

const { Error, JSON, Object, String, TypeError } = require("./builtins.js");
const { parseBody, parseLinks, textOf } = require("./answer.js");
const { encodeRequest } = require("./request.js");

/**
 * @typedef {import("./request.js").Options} Options
 * @typedef {{method: string, path: string, status: number, headers: Record<string, string>, body: import("./calls.js").Content}} Answer
 */

const ABSOLUTE = /^\s*([a-z][a-z\d+.-]*:|\/\/)/i;
/** How much of a failed answer's body goes into the error's message. */
const MAX_QUOTED_BODY = 500;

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
 * Returns the three globals. `toResponse` makes what `fetch` resolves to, which differs by engine.
 * @param {InstanceType<typeof import("./calls.js").Calls>} calls
 * @param {import("./answer.js").UTF8} utf8
 * @param {(answer: Answer) => unknown} toResponse
 */
function createClient(calls, utf8, toResponse) {
  /**
   * Makes one API call, and passes its answer through `convert`.
   * @template T
   * @param {string | undefined} grant
   * @param {string} method
   * @param {unknown} target
   * @param {Options | null | undefined} options
   * @param {(answer: Answer) => T} convert
   */
  async function call(grant, method, target, options, convert) {
    // An unknown option is an error. Ignoring a mistaken `params` would turn a filtered DELETE into one of
    // everything.
    for (const name in options) {
      if (name !== "query" && name !== "headers" && name !== "body" && name !== "signal")
        throw new TypeError(`The options are query, headers, body and signal, not ${name}`);
    }
    const request = encodeRequest(grant, method, target, options ?? {});
    const { header, body } = await calls.exchange(request, options?.signal);
    const { error, status, headers } = JSON.parse(header);
    if (error) throw new HostError(`${request.method} ${request.path}: ${error.message}`, { code: error.code });
    return convert({ method: request.method, path: request.path, status, headers: headers ?? {}, body });
  }

  /**
   * Gives the result of `host.get` and its like: the parsed body, or a HostError if the status is not 2xx.
   * @param {Answer} answer
   */
  function toBody({ method, path, status, headers, body: content }) {
    const body = parseBody(content, headers["content-type"], utf8);
    if (succeeded(status)) return body;
    const start = textOf(content.slice(0, MAX_QUOTED_BODY), utf8).trim();
    const quoted = start ? `: ${start}` : "";
    throw new HostError(`${method} ${path} gave ${status}${quoted}`, { status, headers, body });
  }

  /**
   * Gives the result of `host.request`, which does not throw for any status.
   * @param {Answer} answer
   */
  function toWhole({ status, headers, body: content }) {
    const body = parseBody(content, headers["content-type"], utf8);
    const links = headers.link ? parseLinks(headers.link) : {};
    return { status, ok: succeeded(status), headers, body, links };
  }

  /**
   * Returns a `host` object whose calls name that grant. With no grant, the broker chooses.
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
