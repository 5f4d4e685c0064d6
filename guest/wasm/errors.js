// Errors as Node shapes them.

const text = String;

/**
 * @template {Error} E
 * @param {new (message: string) => E} ErrorClass
 * @param {string} code
 * @param {string} message
 */
function coded(ErrorClass, code, message) {
  const error = /** @type {E & {code: string}} */ (new ErrorClass(message));
  error.code = code;
  return error;
}

/**
 * @typedef {object} CallSite
 * @property {() => string | null} getFileName
 * @property {() => string | null} getFunctionName
 * @property {() => number} getLineNumber
 * @property {() => number} getColumnNumber
 */

/**
 * Writes `stack` as V8 does, with only the frames of the guest's own code.
 * @param {Error} error
 * @param {CallSite[]} sites
 */
function prepareStackTrace(error, sites) {
  const name = error.name === "Error" ? error.constructor?.name || "Error" : error.name;
  let stack = error.message ? `${text(name)}: ${text(error.message)}` : text(name);
  for (let i = 0; i < sites.length; i++) {
    const site = /** @type {CallSite} */ (sites[i]);
    const file = site.getFileName();
    if (!file || file[0] === "p") continue; // Ours are "plimsoll:...", a cell is "cell-N", and eval is "<input>".
    // A cell's first line is our wrapper's.
    const line = site.getLineNumber() - (file[0] === "c" ? 1 : 0);
    if (line < 1) continue;
    const place = `${file}:${line}:${site.getColumnNumber()}`;
    const inside = site.getFunctionName();
    stack += inside && inside !== "<eval>" ? `\n    at ${inside} (${place})` : `\n    at ${place}`;
  }
  return stack;
}

module.exports = { coded, prepareStackTrace };
