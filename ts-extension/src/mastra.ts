// The code tool for Mastra.

import { createTool, type Tool, type ToolExecutionContext } from "@mastra/core/tools";
import { fromMastraTools, type MastraTools } from "./code-mode/mastra-tools.js";
import { type ExecuteCodeInput, toolName } from "./tool/input.js";
import { describedTool, type KeyedOptions, type KeyedToolsOptions, type KeyedUserOptions } from "./tool/keyed.js";
import { type ExecuteCodeOutput, forModel } from "./tool/output.js";

export type * from "./tool/public.js";

/** A `key` function can read `context.requestContext`, or `context.agent` for the thread and its resource. */
export type ExecuteCodeOptions = KeyedOptions<ToolExecutionContext>;
export type ExecuteCodeToolsOptions = KeyedToolsOptions<MastraTools, ToolExecutionContext>;

/** A Mastra tool that runs the model's code in the session that `key` names. It opens none until it is called. */
export function executeCode(options: ExecuteCodeToolsOptions): Promise<Tool<ExecuteCodeInput, ExecuteCodeOutput>>;
export function executeCode(
  options: KeyedUserOptions<ToolExecutionContext>,
): Promise<Tool<ExecuteCodeInput, ExecuteCodeOutput>>;
export function executeCode(options: ExecuteCodeOptions): Promise<Tool<ExecuteCodeInput, ExecuteCodeOutput>>;
export async function executeCode(
  options: ExecuteCodeToolsOptions,
): Promise<Tool<ExecuteCodeInput, ExecuteCodeOutput>> {
  const { description, schema, execute } = await describedTool(options, fromMastraTools(options?.tools));
  return createTool({
    id: toolName,
    description,
    inputSchema: schema,
    execute: (input, context) => execute(input, context, context.abortSignal),
    toModelOutput(output) {
      const { json, images } = forModel(output as ExecuteCodeOutput);
      if (images.length === 0) return { type: "json", value: json };
      const parts = images.map(({ mimeType, data }) => ({ type: "image-data", mediaType: mimeType, data }));
      return { type: "content", value: [{ type: "text", text: JSON.stringify(json) }, ...parts] };
    },
  }) as Tool<ExecuteCodeInput, ExecuteCodeOutput>;
}
