// The `URL` global. The host does the parsing (providers/wasm/internal/web), and a URL keeps the parts.

const { coded } = require("../errors.js");
const { brand, required } = require("./common.js");
const host = require("./host.js");
const { URLSearchParams, attach } = require("./search-params.js");

/** @type {import("./host.js").URLPart[]} */
const PARTS = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

/**
 * Returns the parts of the URL that a constructor's arguments give, or undefined if it is not valid.
 * @param {unknown[]} args
 */
function parse(args) {
  required(args, "url");
  const base = args[1] === undefined ? undefined : `${args[1]}`;
  // An empty base is invalid, but the host would take it for no base.
  return base === "" ? undefined : host.parseURL(`${args[0]}`, base);
}

/** @param {unknown[]} args */
function mustParse(args) {
  const parts = parse(args);
  if (parts) return parts;
  const base = args[1] === undefined ? {} : { base: `${args[1]}` };
  throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: `${args[0]}` }, base);
}

class URL {
  #parts;
  /** @type {InstanceType<typeof URLSearchParams> | undefined} */
  #params;
  /** Whether #params has changes that #parts lacks. Writing the query at each change would take quadratic time. */
  #stale = false;

  /** @param {unknown[]} args */
  constructor(...args) {
    this.#parts = mustParse(args);
  }

  /** @param {unknown[]} args */
  static canParse(...args) {
    return !!parse(args);
  }

  /** @param {unknown[]} args */
  static parse(...args) {
    return parse(args) ? new URL(...args) : null;
  }

  static {
    for (const part of PARTS) {
      Object.defineProperty(URL.prototype, part, {
        configurable: true,
        enumerable: true,
        /** @this {URL} */
        get() {
          return this.#current()[part];
        },
        /** @this {URL} */
        set(value) {
          const text = `${value}`;
          this.#parts = host.updateURL(this.href, part, text) ?? this.#parts;
          if (part === "search") this.#loadParams();
        },
      });
    }
  }

  /** Returns the parts, once any changes to searchParams have been written into them. */
  #current() {
    const parts = this.#parts;
    if (this.#stale) {
      const query = `${this.#params}`;
      parts.search = query && `?${query}`;
      parts.href = parts.href.replace(/\?[^#]*|(?=#)|$/, () => parts.search);
      this.#stale = false;
    }
    return parts;
  }

  /** Makes searchParams, if they exist yet, match the URL's query. */
  #loadParams() {
    this.#stale = false;
    if (!this.#params) return;
    attach(this.#params, this.#parts.search, () => {
      this.#stale = true;
    });
  }

  get href() {
    return this.#current().href;
  }

  set href(value) {
    this.#parts = mustParse([value]);
    this.#loadParams();
  }

  get origin() {
    const parts = this.#parts;
    const inner = parts.protocol === "blob:" ? host.parseURL(parts.pathname) : undefined;
    const source = inner?.protocol.startsWith("http") ? inner : parts;
    return /^(https?|wss?|ftp):$/.test(source.protocol) ? `${source.protocol}//${source.host}` : "null";
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#loadParams();
    }
    return this.#params;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}
brand(URL, ["href", "origin", ...PARTS.slice(0, -1), "searchParams", "hash"]);

module.exports = { URL, URLSearchParams };
