// The globals through which a cell calls a granted API, on every engine: `host`, `HostError` and `fetch`.

const { Error, JSON, Object, String, Symbol, TypeError } = require("./builtins.js");
const { parseBody, parseLinks, textOf } = require("./answer.js");
const { encodeRequest } = require("./request.js");

/**
 * @typedef {import("./request.js").Options} Options
 * @typedef {{method: string, path: string, status: number, headers: Record<string, string>, body: import("./calls.js").Content}} Plain
 * @typedef {Plain & {file?: {id: number, size: number, sha256: string}, saved?: object}} Answer
 */

const ABSOLUTE = /^\s*([a-z][a-z\d+.-]*:|\/\/)/i;
const REDIRECTS = [301, 302, 303, 307, 308];
const OPTIONS = ["query", "headers", "body", "files", "saveTo", "signal"];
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

/** @type {(options: Options) => boolean} */
const usesFiles = ({ files, saveTo, body }) =>
  files !== undefined || saveTo !== undefined || /** @type {any} */ (body)?.[Symbol.toStringTag] === "FormData";

const succeeded = (/** @type {number} */ status) => status >= 200 && status <= 299;

/**
 * Returns the three globals. `toResponse` makes what `fetch` resolves to, which differs by engine.
 * @param {InstanceType<typeof import("./calls.js").Calls>} calls
 * @param {import("./answer.js").Platform} platform
 * @param {(answer: Answer) => unknown} toResponse
 */
function createClient(calls, platform, toResponse) {
  /**
   * Returns the broker's answer to a request, or throws its refusal.
   * @param {{method: string, path: string}} request
   * @param {import("./calls.js").Message} message
   * @returns {Answer}
   */
  function toAnswer({ method, path }, { header, body }) {
    const { error, status, headers, file } = JSON.parse(header);
    if (error) throw new HostError(`${method} ${path}: ${error.message}`, { code: error.code });
    return { method, path, status, headers: headers ?? {}, body, file };
  }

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
      if (!OPTIONS.includes(name)) throw new TypeError(`The options are ${OPTIONS.join(", ")}, not ${name}`);
    }
    if (options && usesFiles(options)) {
      // This is required late, so that on wasm only a cell that moves a file loads it.
      const { FileCall } = require("./files.js");
      return convert(await new FileCall({ calls, platform, toAnswer }, { grant, method, target, options }).run());
    }
    const request = encodeRequest(grant, method, target, options ?? {});
    return convert(toAnswer(request, await calls.exchange(request, options?.signal)));
  }

  /**
   * Gives the result of `host.get` and its like: the parsed body, or a HostError if the status is not 2xx.
   * @param {Answer} answer
   */
  function toBody({ method, path, status, headers, body: content, saved }) {
    const type = headers["content-type"];
    const body = saved ?? parseBody(content, type, platform);
    if (succeeded(status)) return body;
    const start = textOf(content.slice(0, MAX_QUOTED_BODY), type, platform).trim();
    const leadsAway = REDIRECTS.includes(status) && !headers.location;
    const said = leadsAway ? "a redirect to an origin that the route's redirects do not list" : start;
    const quoted = said ? `: ${said}` : "";
    throw new HostError(`${method} ${path} gave ${status}${quoted}`, { status, headers, body });
  }

  /**
   * Gives the result of `host.request`, which does not throw for any status.
   * @param {Answer} answer
   */
  function toWhole({ status, headers, body: content, saved }) {
    const body = saved ?? parseBody(content, headers["content-type"], platform);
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
    const { method, query, headers, body, signal, files, saveTo } = init ?? {};
    if (files !== undefined || saveTo !== undefined) throw new TypeError("For files and saveTo, use host, not fetch");
    return call(undefined, String(method ?? "GET").toUpperCase(), path, { query, headers, body, signal }, toResponse);
  }

  return { host: hostFor(), HostError, fetch };
}

module.exports = { createClient, succeeded };
