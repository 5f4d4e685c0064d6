// Brings LangChain's tools to the shape that code can call.

import { ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface, ToolRunnableConfig } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { ToolError } from "../pause/tool.js";
import { refuseUnless } from "../validate.js";
import { type AppTool, checkJsonSchema, checkStandardSchema, isStandardSchema, type JsonSchema } from "./app-tool.js";
import { toolList } from "./options.js";

export function fromLangChainTools(
  tools: readonly StructuredToolInterface[] | undefined,
): AppTool<ToolRunnableConfig>[] {
  return toolList(tools).map(fromLangChainTool);
}

function fromLangChainTool(tool: StructuredToolInterface): AppTool<ToolRunnableConfig> {
  refuseUnless(typeof tool?.invoke === "function", "each of tools must be a LangChain tool");
  const { name, description, schema } = tool;
  const inputSchema = toJsonSchema(schema) as JsonSchema;
  return {
    name,
    description,
    inputSchema,
    outputSchema: undefined,
    // LangChain keeps approvals in an agent's middleware, which a tool cannot see.
    approval: "never",
    async prepare(input, { id }, config) {
      if (isStandardSchema(schema)) await checkStandardSchema(schema, input);
      else checkJsonSchema(inputSchema, input);
      const { runId: _runId, runName: _runName, toolCall: _toolCall, ...inherited } = config;
      const toolCall = { type: "tool_call" as const, id, name, args: input as Record<string, unknown> };
      return { needsApproval: false, run: async () => fromMessage(await tool.invoke(toolCall, inherited)) };
    },
  };
}

/** A tool that is given its call's ID answers with a message, in which an object has become JSON text. */
function fromMessage(message: unknown): unknown {
  if (!ToolMessage.isInstance(message)) {
    throw new ToolError("the tool ran, but it gave a command for its agent, which code cannot carry out");
  }
  if (message.status === "error") throw new ToolError(message.text);
  const { content } = message;
  if (typeof content !== "string" || !/^[[{]/.test(content)) return content;
  try {
    return JSON.parse(content);
  } catch {
    return content;
  }
}
