// Gives errors the codes and the stack traces that they have in Node.

const text = String;

/**
 * Returns an error with a `code` property, such as "ERR_INVALID_ARG_TYPE".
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
    // The first letter tells the files apart: these scripts are "plimsoll:...", a cell is "cell-N", a module
    // is its path, and eval is "<input>". String methods are avoided, since a cell may have replaced them.
    if (!file || file[0] === "p") continue;
    // The first line of a cell's script is the rewriter's wrapper.
    const line = site.getLineNumber() - (file[0] === "c" ? 1 : 0);
    if (line < 1) continue;
    const position = `${file}:${line}:${site.getColumnNumber()}`;
    const functionName = site.getFunctionName();
    stack +=
      functionName && functionName !== "<eval>" ? `\n    at ${functionName} (${position})` : `\n    at ${position}`;
  }
  return stack;
}

module.exports = { coded, prepareStackTrace };
