// node:url, without the legacy parser.

const { coded } = require("../errors.js");
const { string, wrongType } = require("../web/common.js");
const host = require("../web/host.js");
const { URL, URLSearchParams } = require("../web/url.js");
const { resolve } = require("./path.js");

/** @param {unknown} url */
function fileURLToPath(url) {
  if (typeof url !== "string" && !(url instanceof URL))
    throw wrongType("path", "of type string or an instance of URL", url);
  const { protocol, hostname, pathname } = /** @type {any} */ (new URL(url));
  if (protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (hostname)
    throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux');
  if (/%2f/i.test(pathname)) {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  }
  return decodeURIComponent(pathname);
}

/** @param {string} path */
function pathToFileURL(path) {
  const absolute = resolve(string("path", path));
  const slash = path.endsWith("/") && absolute !== "/" ? "/" : "";
  return new URL(`file://${absolute.replace(/[%\\\t\n\r ?#[\]^|]/g, encodeURIComponent)}${slash}`);
}

/** @param {string} domain */
const domainToASCII = (domain) => host.parseURL(`ws://${domain}`)?.hostname ?? "";

/**
 * Makes a stand-in for a function of the legacy parser, which throws and says what to use.
 * @param {string} name
 */
const legacy = (name) => () => {
  throw coded(
    Error,
    "ERR_NOT_SUPPORTED",
    `url.${name}() is not supported. Use new URL(input, base) and its properties`,
  );
};

module.exports = {
  URL,
  URLSearchParams,
  fileURLToPath,
  pathToFileURL,
  domainToASCII,
  parse: legacy("parse"),
  format: legacy("format"),
  resolve: legacy("resolve"),
};
