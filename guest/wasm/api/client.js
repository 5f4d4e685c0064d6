// Ties the shared client to the host's `send`.

const host = require("../host.js");
const { Calls } = require("../../shared/api/calls.js");
const { createClient } = require("../../shared/api/client.js");
const status = require("../status.js");

/** @type {import("../../shared/api/answer.js").UTF8} Only a body that is not plain text loads the codecs. */
const utf8 = {
  encode: (text) => require("../web/codecs.js").utf8.encode(text),
  decode: (bytes) => require("../web/codecs.js").utf8.decode(bytes),
};

status.calls = new Calls(host.send);
module.exports = createClient(status.calls, utf8, (answer) => new (require("./response.js").Response)(answer, utf8));
