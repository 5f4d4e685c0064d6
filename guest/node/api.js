// Ties the shared client to the supervisor's socket.

const { Buffer, isUtf8 } = require("node:buffer");
const { connect } = require("node:net");
const { JSON, Object, Uint8Array } = require("../shared/api/builtins.js");
const { Calls } = require("../shared/api/calls.js");
const { createClient } = require("../shared/api/client.js");
const { checkSize } = require("../shared/api/request.js");

const SOCKET = "/tmp/.plimsoll-broker";
const PREFIX = 8;
const NEWLINE = 10;
const BODILESS = [204, 205, 304];
const LOST = JSON.stringify({ error: { code: "ended", message: "the connection to the broker ended" } });

const encoder = new TextEncoder();
/** @type {import("../shared/api/answer.js").UTF8} */
const utf8 = { encode: (text) => encoder.encode(text), decode: (bytes) => Buffer.from(bytes).toString() };

/** @type {import("node:net").Socket | undefined} */
let socket;
let halted = () => false;
const calls = new Calls(send, () => socket?.unref());

/** @param {number} id @param {string} head @param {string | Uint8Array} body */
function send(id, head, body) {
  if (halted()) return;
  const start = PREFIX + Buffer.byteLength(head);
  const length = start - PREFIX + Buffer.byteLength(body);
  checkSize(length);
  const frame = Buffer.allocUnsafe(PREFIX + length);
  frame.writeUInt32BE(id, 0);
  frame.writeUInt32BE(length, 4);
  frame.write(head, PREFIX);
  if (typeof body === "string") frame.write(body, start);
  else frame.set(body, start);
  socket ??= open();
  socket.ref().write(frame);
}

function open() {
  const mine = connect(SOCKET);
  /** @type {Buffer[]} */
  let chunks = [];
  let have = 0;
  let need = PREFIX;
  mine.on("data", (/** @type {Buffer} */ chunk) => {
    chunks.push(chunk);
    have += chunk.length;
    if (have < need || halted()) return;
    let rest = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    for (;;) {
      need = rest.length < PREFIX ? PREFIX : PREFIX + rest.readUInt32BE(4);
      if (rest.length < need) break;
      deliver(rest.readUInt32BE(0), rest.subarray(PREFIX, need));
      rest = rest.subarray(need);
    }
    have = rest.length;
    chunks = have > 0 ? [rest] : [];
  });
  const lose = () => {
    if (socket !== mine || halted()) return;
    socket = undefined;
    calls.answerAll(LOST);
  };
  return mine.on("error", lose).on("close", lose);
}

/** @param {number} id @param {Buffer} message */
function deliver(id, message) {
  const end = message.indexOf(NEWLINE);
  const body = message.subarray(end + 1);
  calls.deliver(id, message.toString("utf8", 0, end), isUtf8(body) ? body.toString() : new Uint8Array(body));
}

const lazyResponse = Object.getOwnPropertyDescriptor(globalThis, "Response");
/** @type {typeof Response | undefined} */
let NodeResponse = lazyResponse?.value;

/** Node's class is slow to load, and its getter overwrites the global, which may by now be a cell's. */
function loadResponse() {
  const current = Object.getOwnPropertyDescriptor(globalThis, "Response");
  const loaded = /** @type {typeof Response} */ (lazyResponse?.get?.call(globalThis));
  if (current) Object.defineProperty(globalThis, "Response", current);
  return loaded;
}

/** @param {import("../shared/api/client.js").Answer} answer */
function toResponse({ path, status, headers, body }) {
  NodeResponse ??= loadResponse();
  // Given a string, it would add a content type of its own.
  const content = BODILESS.includes(status) ? null : Buffer.from(body);
  return Object.defineProperty(new NodeResponse(content, { status, headers }), "url", { value: path });
}

/** @param {() => boolean} [isHalted] whether the cell may no longer make calls or get answers */
function install(isHalted = halted) {
  halted = isHalted;
  for (const [name, value] of Object.entries(createClient(calls, utf8, toResponse)))
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

/** Forgets a cell's calls, and its connection, which the supervisor closes. */
function reset() {
  calls.drop();
  socket?.destroy();
  socket = undefined;
}

module.exports = { install, reset };
