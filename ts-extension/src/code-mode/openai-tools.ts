// Brings the OpenAI Agents SDK's function tools to the shape that code can call.

import type { Agent, FunctionTool, RunContext, Tool } from "@openai/agents";
import { ToolError } from "../pause/tool.js";
import { refuseUnless } from "../validate.js";
import { type AppTool, checkJsonSchema, type JsonSchema } from "./app-tool.js";
import { toolList } from "./options.js";

/** The SDK catches what a tool throws, and returns this in its place. */
const defaultFailure = "An error occurred while running the tool. Please try again.";

export function fromOpenAiTools<Context>(tools: readonly Tool<Context>[] | undefined): AppTool<RunContext<Context>>[] {
  return toolList(tools).map((tool) => {
    refuseUnless(tool?.type === "function", "code can call only function tools");
    return fromFunctionTool(tool);
  });
}

function fromFunctionTool<Context>(tool: FunctionTool<Context>): AppTool<RunContext<Context>> {
  const { name, description, inputGuardrails = [], outputGuardrails = [] } = tool;
  // Guardrails need the agent, which a tool is not given.
  const hasGuardrails = inputGuardrails.length + outputGuardrails.length > 0;
  refuseUnless(
    !hasGuardrails,
    `code cannot call the tool ${JSON.stringify(name)}, since that would skip its guardrails`,
  );
  const inputSchema = tool.parameters as JsonSchema;
  return {
    name,
    description,
    inputSchema,
    outputSchema: tool.outputSchema as JsonSchema | undefined,
    // The SDK makes a function of every tool's needsApproval, so only a call shows what it says.
    approval: "never",
    async prepare(input, { id, signal }, context) {
      // A function that reads the agent throws here, and then the tool does not run.
      const isEnabled = await tool.isEnabled(context, undefined as unknown as Agent);
      if (!isEnabled) throw new ToolError("the tool is not enabled");
      checkJsonSchema(inputSchema, input);
      const json = JSON.stringify(input);
      const toolCall = { type: "function_call" as const, callId: id, name, arguments: json };
      return {
        needsApproval: Boolean(await tool.needsApproval(context, input as never, id)),
        async run() {
          const output = await tool.invoke(context, json, { toolCall, ...(signal && { signal }) });
          if (output === defaultFailure) throw new Error("the tool failed, and the Agents SDK withheld its error");
          return output;
        },
      };
    },
  };
}
