// Makes `host`, `fetch`, `tools` and their errors for this engine, by connecting the shared client to the host function
// `send`.

const host = require("../host.js");
const { Calls } = require("../../shared/api/calls.js");
const { createClient } = require("../../shared/api/client.js");
const { createTools } = require("../../shared/api/tools.js");
const status = require("../status.js");

/**
 * The modules are required late, so that a call loads only those that it needs.
 * @type {import("../../shared/api/answer.js").Platform}
 */
const platform = {
  encode: (text) => require("../web/codecs.js").utf8.encode(text),
  decoder: (charset) => new (require("../web/encoding.js").TextDecoder)(charset),
  // The engine's regular expressions would take as long as the parse.
  hasLongNumber: (text) => text.length >= 16 && host.hasLongNumber(text),
  fs: () => require("../node/fs.js"),
};

status.calls = new Calls((id, header, body) => host.send(id, header, body, 1));
const client = createClient(status.calls, platform, (answer) => {
  const { Response } = require("./response.js");
  return new Response(answer, platform);
});
module.exports = { ...client, ...createTools(status.calls, platform) };
