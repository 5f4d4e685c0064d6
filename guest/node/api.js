// Connects the shared API client (`host`, `fetch` and `tools`) to the supervisor's broker socket.

const { Buffer, isUtf8 } = require("node:buffer");
const fs = require("node:fs");
const { connect } = require("node:net");
const { setImmediate } = require("node:timers");
const { TextDecoder } = require("node:util");
const { textOf } = require("../shared/api/answer.js");
const { JSON, Object, Uint8Array } = require("../shared/api/builtins.js");
const { Calls } = require("../shared/api/calls.js");
const { createClient } = require("../shared/api/client.js");
const { parseExact } = require("../shared/api/json.js");
const { checkSize } = require("../shared/api/request.js");
const { createTools } = require("../shared/api/tools.js");

const SOCKET = "/tmp/.plimsoll-broker";
/** Each message starts with its ID and its length, as two big-endian uint32. */
const PREFIX = 8;
const NEWLINE = 10;
/** The statuses for which a Response may not have a body. */
const BODILESS = [204, 205, 304];
const LOST = JSON.stringify({ error: { code: "ended", message: "the connection to the broker ended" } });
const LONG_NUMBER = /\d{16}/;

const encoder = new TextEncoder();
/** @type {import("../shared/api/answer.js").Platform} */
const platform = {
  encode: (text) => encoder.encode(text),
  decoder: (charset) => new TextDecoder(charset),
  hasLongNumber: (text) => LONG_NUMBER.test(text),
  fs: () => fs,
};

/** @type {import("node:net").Socket | undefined} */
let socket;
let halted = () => false;
const calls = new Calls(send, () => socket?.unref(), setImmediate);

/**
 * Writes one request. The socket keeps the event loop alive until every request has its answer.
 * @param {number} id
 * @param {string} header
 * @param {string | Uint8Array} body
 */
function send(id, header, body) {
  if (halted()) return;
  const start = PREFIX + Buffer.byteLength(header);
  const length = start - PREFIX + Buffer.byteLength(body);
  checkSize(length);
  const frame = Buffer.allocUnsafe(PREFIX + length);
  frame.writeUInt32BE(id, 0);
  frame.writeUInt32BE(length, 4);
  frame.write(header, PREFIX);
  if (typeof body === "string") frame.write(body, start);
  else frame.set(body, start);
  socket ??= open();
  socket.ref().write(frame);
}

/** Connects, and delivers each answer once all its bytes have arrived. */
function open() {
  const connection = connect(SOCKET);
  /** @type {Buffer[]} */
  let chunks = [];
  let buffered = 0;
  let needed = PREFIX;
  connection.on("data", (/** @type {Buffer} */ chunk) => {
    chunks.push(chunk);
    buffered += chunk.length;
    if (buffered < needed || halted()) return;
    let unread = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    for (;;) {
      needed = unread.length < PREFIX ? PREFIX : PREFIX + unread.readUInt32BE(4);
      if (unread.length < needed) break;
      deliver(unread.readUInt32BE(0), unread.subarray(PREFIX, needed));
      unread = unread.subarray(needed);
    }
    buffered = unread.length;
    chunks = buffered > 0 ? [unread] : [];
  });
  const onLost = () => {
    if (socket !== connection || halted()) return;
    socket = undefined;
    calls.answerAll(LOST);
  };
  return connection.on("error", onLost).on("close", onLost);
}

/**
 * @param {number} id
 * @param {Buffer} message a line of JSON, and then the body
 */
function deliver(id, message) {
  const end = message.indexOf(NEWLINE);
  const body = message.subarray(end + 1);
  calls.deliver(id, message.toString("utf8", 0, end), isUtf8(body) ? body.toString() : new Uint8Array(body));
}

const lazyResponse = Object.getOwnPropertyDescriptor(globalThis, "Response");
/** @type {typeof Response | undefined} */
let NodeResponse = lazyResponse?.value;

/**
 * Loads Node's Response class, which is slow and so is done on first use. Node's getter overwrites
 * the global, which a cell may have replaced by now, so that is put back.
 */
function loadResponse() {
  const current = Object.getOwnPropertyDescriptor(globalThis, "Response");
  const loaded = /** @type {typeof Response} */ (lazyResponse?.get?.call(globalThis));
  if (current) Object.defineProperty(globalThis, "Response", current);
  return loaded;
}

/** @param {import("../shared/api/client.js").Answer} answer */
function toResponse({ path, status, headers, body }) {
  NodeResponse ??= loadResponse();
  // Given a string, Response would add a content type of its own.
  const content = BODILESS.includes(status) ? null : Buffer.from(body);
  return withExactBody(new NodeResponse(content, { status, headers }), path);
}

/**
 * Node's own methods would read any text as UTF-8, and round large integers.
 * @param {Response} response
 * @param {string} url
 * @returns {Response}
 */
function withExactBody(response, url) {
  const { clone } = response;
  const type = response.headers.get("content-type") ?? undefined;
  const text = async () => textOf(new Uint8Array(await response.arrayBuffer()), type, platform);
  const replaced = {
    url,
    text,
    json: async () => parseExact(await text(), platform),
    clone: () => withExactBody(clone.call(response), url),
  };
  for (const [name, value] of Object.entries(replaced))
    Object.defineProperty(response, name, { value, writable: true, configurable: true });
  return response;
}

/** @param {() => boolean} [isHalted] whether the cell may no longer make calls or get answers */
function install(isHalted = halted) {
  halted = isHalted;
  for (const [name, value] of Object.entries({
    ...createClient(calls, platform, toResponse),
    ...createTools(calls, platform),
  }))
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

/** Forgets a cell's calls, and its connection, which the supervisor closes. */
function reset() {
  calls.drop();
  socket?.destroy();
  socket = undefined;
}

module.exports = { install, reset };
