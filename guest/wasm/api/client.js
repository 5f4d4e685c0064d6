// Makes `host`, `HostError` and `fetch` for this engine, by connecting the shared client to the host function
// `send`.

const host = require("../host.js");
const { Calls } = require("../../shared/api/calls.js");
const { createClient } = require("../../shared/api/client.js");
const status = require("../status.js");

/**
 * The codecs are required late, so that only a call with a binary body loads them.
 * @type {import("../../shared/api/answer.js").UTF8}
 */
const utf8 = {
  encode: (text) => require("../web/codecs.js").utf8.encode(text),
  decode: (bytes) => require("../web/codecs.js").utf8.decode(bytes),
};

status.calls = new Calls(host.send);
module.exports = createClient(status.calls, utf8, (answer) => {
  const { Response } = require("./response.js");
  return new Response(answer, utf8);
});
