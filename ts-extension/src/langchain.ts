import { type StructuredToolInterface, type ToolRunnableConfig, tool } from "@langchain/core/tools";
import { toolName } from "./tool/input.js";
import { describedTool, type KeyedOptions } from "./tool/keyed.js";
import { forModel } from "./tool/output.js";

export type * from "./tool/public.js";

/** A `key` function can read `config.configurable`, as for LangGraph's `thread_id`. */
export type ExecuteCodeOptions = KeyedOptions<ToolRunnableConfig>;

/**
 * A LangChain.js tool that runs the model's code in the session that `key` names. It opens none until it is called.
 * The tool message's `artifact` is the whole output.
 */
export async function executeCode(options: ExecuteCodeOptions): Promise<StructuredToolInterface> {
  const { description, schema, execute } = await describedTool(options);
  return tool(
    async (input: unknown, config: ToolRunnableConfig) => {
      const output = await execute(input, config, config.signal);
      const { json, images } = forModel(output);
      const text = JSON.stringify(json);
      const parts = images.map(({ mimeType, data }) => ({ type: "image", mimeType, data }));
      return [parts.length > 0 ? [{ type: "text", text }, ...parts] : text, output];
    },
    { name: toolName, description, schema, responseFormat: "content_and_artifact" },
  );
}
