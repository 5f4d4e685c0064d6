// The globals through which a cell calls the application's tools: `tools` and `ToolError`.

const { Error, JSON, Object, Proxy, TypeError } = require("./builtins.js");
const { textOf } = require("./answer.js");
const { parseExact, stringifyExact } = require("./json.js");

class ToolError extends Error {
  /**
   * @param {string} message
   * @param {string} [code] "tool" if the tool failed, "denied" if it was not approved, or else the daemon's reason
   */
  constructor(message, code = "tool") {
    super(message);
    this.code = code;
  }
}
Object.defineProperty(ToolError.prototype, "name", { value: "ToolError", writable: true, configurable: true });

/** The language and the printer look these up on any object, and would call them. */
const NOT_TOOLS = ["then", "toJSON"];

/**
 * @param {InstanceType<typeof import("./calls.js").Calls>} calls
 * @param {import("./answer.js").Platform} platform
 */
function createTools(calls, platform) {
  /** @type {(tool: string, input: unknown, others: unknown[]) => Promise<unknown>} */
  async function call(tool, input, others) {
    const text = stringifyExact(input);
    if (text === undefined || others.length > 0)
      throw new TypeError(`tools.${tool} takes one value for JSON, such as { id: 7 }`);
    const { header, body } = await calls.exchange({ header: `${JSON.stringify({ tool })}\n`, body: text });
    const { error } = JSON.parse(header);
    if (error) throw new ToolError(`tools.${tool}: ${error.message}`, error.code);
    return parseExact(textOf(body, undefined, platform), platform);
  }

  // The daemon knows which tools a cell has, so here every name is one.
  const tools = new Proxy(
    {},
    {
      get(target, name) {
        if (typeof name !== "string" || NOT_TOOLS.includes(name) || name in target)
          return /** @type {any} */ (target)[name];
        return (input = {}, /** @type {unknown[]} */ ...others) => call(name, input, others);
      },
    },
  );
  return { tools, ToolError };
}

module.exports = { createTools };
