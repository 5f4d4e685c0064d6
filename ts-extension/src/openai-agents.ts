// The code tool for the OpenAI Agents SDK.

import { type FunctionTool, type RunContext, type Tool, tool } from "@openai/agents";
import { fromOpenAiTools } from "./code-mode/openai-tools.js";
import { PlimsollError } from "./errors.js";
import { toolName } from "./tool/input.js";
import { describedTool, type KeyedOptions, type KeyedToolsOptions, type KeyedUserOptions } from "./tool/keyed.js";
import { forModel } from "./tool/output.js";

export type * from "./tool/public.js";

/** A `key` function can read `runContext.context`, which is what you gave to `run`. */
export type ExecuteCodeOptions<Context = unknown> = KeyedOptions<RunContext<Context>>;
export type ExecuteCodeToolsOptions<Context = unknown> = KeyedToolsOptions<
  readonly Tool<Context>[],
  RunContext<Context>
>;

/**
 * An OpenAI Agents SDK tool that runs the model's code in the session that `key` names. It opens none until it is
 * called.
 */
export function executeCode<Context = unknown>(
  options: ExecuteCodeToolsOptions<Context>,
): Promise<FunctionTool<Context>>;
export function executeCode<Context = unknown>(
  options: KeyedUserOptions<RunContext<Context>>,
): Promise<FunctionTool<Context>>;
export function executeCode<Context = unknown>(options: ExecuteCodeOptions<Context>): Promise<FunctionTool<Context>>;
export async function executeCode<Context>(options: ExecuteCodeToolsOptions<Context>): Promise<FunctionTool<Context>> {
  const { description, schema, execute } = await describedTool(options, fromOpenAiTools(options?.tools));
  const agentsTool = tool({
    name: toolName,
    description,
    // Strict mode does not allow an optional property. `parseInput` still refuses unknown ones.
    strict: false,
    parameters: { ...schema, required: ["code"], additionalProperties: true },
    async execute(input, context, details) {
      const output = await execute(input, context as RunContext<Context>, details?.signal);
      const { json, images } = forModel(output);
      const parts = images.map(({ mimeType, data }) => ({ type: "image", image: `data:${mimeType};base64,${data}` }));
      const text = JSON.stringify(json);
      return parts.length > 0 ? [{ type: "text", text }, ...parts] : text;
    },
    // The SDK's own text asks the model to try again, which could run the code twice.
    errorFunction: (_, error) =>
      error instanceof PlimsollError
        ? error.message
        : "The tool failed. Its input must be JSON with a string named code.",
  });
  return agentsTool as unknown as FunctionTool<Context>;
}
