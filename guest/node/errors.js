// Turns what a cell threw into the name, message and stack of its result.

const { dirname } = require("node:path");
const { inspect } = require("node:util");
const { describeFailure } = require("../shared/cell.js");
const { clip } = require("./channel.js");
const scope = require("./scope.js");

const MAX_TEXT = 128 << 10;
const DRIVER_DIR = `${dirname(__dirname)}/`;
const HINT =
  "This is Node, with no network. Beyond standard JavaScript, the globals include: console, display, require, " +
  "host, fetch, tools, process, Buffer, setTimeout, setInterval, URL, TextEncoder, TextDecoder, structuredClone, crypto, performance";

/** Leaves the driver's frames, Node's frames and the rewriter's marks out of every stack. */
function installStackTraces() {
  const heading = Error.prototype.toString;
  // Hidden frames count towards the limit.
  Error.stackTraceLimit = 20;
  Error.prepareStackTrace = (error, frames) => {
    let stack = heading.call(error);
    for (const frame of frames) {
      const file = frame.getFileName() ?? "";
      if (file.startsWith("node:") || file.startsWith(DRIVER_DIR) || file === scope.filename) continue;
      stack += `\n    at ${frame}`.replaceAll("$hoisted", "");
    }
    return stack;
  };
}

/**
 * Never throws, even if the value's own getters do.
 * @param {unknown} thrown
 */
function describe(thrown) {
  try {
    const { name, message, stack } = describeFailure(thrown, inspect, HINT);
    return { name: clip(name, MAX_TEXT), message: clip(message, MAX_TEXT), stack: clip(stack, MAX_TEXT) };
  } catch {
    return plainError("The cell threw a value that cannot be printed");
  }
}

/** @param {string} message */
function plainError(message) {
  return { name: "Error", message, stack: "" };
}

module.exports = { installStackTraces, describe, plainError };
