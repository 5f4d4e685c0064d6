// The code tool for LangChain.js.

import { ToolMessage } from "@langchain/core/messages";
import { type StructuredToolInterface, type ToolRunnableConfig, tool } from "@langchain/core/tools";
import { fromLangChainTools } from "./code-mode/langchain-tools.js";
import { PlimsollError } from "./errors.js";
import { toolName } from "./tool/input.js";
import { describedTool, type KeyedOptions, type KeyedToolsOptions, type KeyedUserOptions } from "./tool/keyed.js";
import { forModel } from "./tool/output.js";

export type * from "./tool/public.js";

/** A `key` function can read `config.configurable`, as for LangGraph's `thread_id`. */
export type ExecuteCodeOptions = KeyedOptions<ToolRunnableConfig>;

/** An agent's middleware does not see the calls that code makes. Name the tools that it guards in `requireApproval`. */
export type ExecuteCodeToolsOptions = KeyedToolsOptions<readonly StructuredToolInterface[], ToolRunnableConfig>;

/**
 * A LangChain.js tool that runs the model's code in the session that `key` names. It opens none until it is called.
 * The tool message's `artifact` is the whole output.
 */
export function executeCode(options: ExecuteCodeToolsOptions): Promise<StructuredToolInterface>;
export function executeCode(options: KeyedUserOptions<ToolRunnableConfig>): Promise<StructuredToolInterface>;
export function executeCode(options: ExecuteCodeOptions): Promise<StructuredToolInterface>;
export async function executeCode(options: ExecuteCodeToolsOptions): Promise<StructuredToolInterface> {
  const { description, schema, execute } = await describedTool(options, fromLangChainTools(options?.tools));
  const langchainTool: StructuredToolInterface = tool(
    async (input: unknown, config: ToolRunnableConfig) => {
      const output = await execute(input, config, config.signal).catch((error: unknown) => {
        if (error instanceof PlimsollError) return error;
        throw error;
      });
      if (output instanceof PlimsollError) return [failure(output, config), undefined];
      const { json, images } = forModel(output);
      const text = JSON.stringify(json);
      const parts = images.map(({ mimeType, data }) => ({ type: "image", mimeType, data }));
      return [parts.length > 0 ? [{ type: "text", text }, ...parts] : text, output];
    },
    { name: toolName, description, schema, responseFormat: "content_and_artifact" },
  );
  // Some models send null or "" for an option, which LangChain's check of the schema would refuse. The schema cannot allow
  // null, because not every model's API takes a nullable type.
  const invoke = langchainTool.invoke.bind(langchainTool);
  langchainTool.invoke = (input, config) => invoke(withoutEmptyOptions(input), config);
  return langchainTool;
}

/**
 * Returns an error as the tool's message. If it were thrown, LangChain would add "Please fix your mistakes", and the
 * model might run the code twice.
 */
function failure({ message }: PlimsollError, { toolCall }: ToolRunnableConfig) {
  if (!toolCall?.id) return message;
  return new ToolMessage({ status: "error", content: message, name: toolName, tool_call_id: toolCall.id });
}

/** `input` is a tool call, or only its arguments. */
function withoutEmptyOptions<T>(input: T): T {
  if (typeof input !== "object" || input === null) return input;
  const given = Object(input);
  if (given.type === "tool_call") return { ...given, args: withoutEmptyOptions(given.args) };
  const isMeant = ([name, value]: [string, unknown]) => name === "code" || (value !== null && value !== "");
  return Object.fromEntries(Object.entries(given).filter(isMeant)) as T;
}
