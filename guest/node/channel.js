// The channel to the supervisor: a blocking socket that carries one JSON object on each line.

const { Buffer } = require("node:buffer");
const { readSync, writeSync } = require("node:fs");

// Every file of the driver captures the built-ins that it needs, since a cell may overwrite them.
const { parse, stringify } = JSON;

/**
 * @typedef {{id: number, filename: string, source: string, maxDisplays: number, maxDisplayBytes: number,
 *   observation?: string[]}} Job
 */

const SUPERVISOR = 3;
const NEWLINE = 10;
const inbox = Buffer.allocUnsafeSlow(64 << 10);

/**
 * Blocks until all the bytes are written.
 * @param {number} descriptor
 * @param {Uint8Array} bytes
 */
function writeAll(descriptor, bytes) {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      // A child that shares the descriptor can make it non-blocking.
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
    }
  }
}

/** @param {object} message */
function send(message) {
  // With no prototype, a `toJSON` that a cell has added to Object.prototype is not called.
  writeAll(SUPERVISOR, Buffer.from(`${stringify({ __proto__: null, ...message })}\n`));
}

/**
 * Blocks until the next job. The supervisor sends one at a time, so a job ends where a read ends.
 * @returns {Job | undefined} nothing once the supervisor is gone
 */
function receive() {
  const chunks = [];
  for (;;) {
    const length = readSync(SUPERVISOR, inbox, 0, inbox.length, null);
    if (length === 0) return undefined;
    chunks.push(Buffer.from(inbox.subarray(0, length)));
    if (inbox[length - 1] === NEWLINE) return parse(Buffer.concat(chunks).toString());
  }
}

/**
 * Keeps the head and tail of a text that has more than `limit` bytes.
 * @param {string} text
 * @param {number} limit
 */
function clip(text, limit) {
  if (Buffer.byteLength(text) <= limit) return text;
  const bytes = Buffer.from(text);
  const kept = limit / 2 - 32;
  const marker = `\n[... ${bytes.length - 2 * kept} bytes omitted ...]\n`;
  return bytes.toString("utf8", 0, kept) + marker + bytes.toString("utf8", bytes.length - kept);
}

module.exports = { send, receive, clip, writeAll };
