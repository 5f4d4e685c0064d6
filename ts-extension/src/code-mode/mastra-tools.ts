// Brings Mastra's tools to the shape that code can call.

import { standardSchemaToJSONSchema } from "@mastra/core/schema";
import { isValidationError, type Tool, type ToolExecutionContext } from "@mastra/core/tools";
import { refuseUnless } from "../validate.js";
import { type AppTool, approvalKind, checkStandardSchema, type JsonSchema } from "./app-tool.js";
import { toolEntries } from "./options.js";

/** Tools by name, as `createTool` and an `MCPClient` give them. */
// biome-ignore lint/suspicious/noExplicitAny: each tool has types of its own, and Mastra names such a set in the same way.
export type MastraTools = Readonly<Record<string, Tool<any, any, any, any, any, any, any>>>;

export function fromMastraTools(tools: MastraTools | undefined): AppTool<ToolExecutionContext>[] {
  return toolEntries(tools).map(([name, tool]) => fromMastraTool(name, tool));
}

function fromMastraTool(name: string, tool: MastraTools[string]): AppTool<ToolExecutionContext> {
  const refusal = `code cannot call the tool ${JSON.stringify(name)}, which`;
  refuseUnless(typeof tool?.execute === "function", `${refusal} has no execute`);
  // Only Mastra's own loop can keep these promises.
  refuseUnless(!tool.suspendSchema && !tool.beforeApproval, `${refusal} suspends or has beforeApproval`);
  const { execute, inputSchema, outputSchema } = tool;
  const requireApproval = tool.needsApprovalFn ?? tool.requireApproval;
  return {
    name,
    description: tool.description,
    inputSchema: (inputSchema ? standardSchemaToJSONSchema(inputSchema, { io: "input" }) : {}) as JsonSchema,
    outputSchema: outputSchema && (standardSchemaToJSONSchema(outputSchema, { io: "output" }) as JsonSchema),
    approval: approvalKind(requireApproval),
    async prepare(input, { id }, context) {
      const parsed = inputSchema ? await checkStandardSchema(inputSchema, input) : input;
      const requestContext = Object.fromEntries(context.requestContext?.entries() ?? []);
      const needsApproval =
        typeof requireApproval === "function" ? await requireApproval(parsed, { requestContext }) : requireApproval;
      return {
        needsApproval: Boolean(needsApproval),
        async run() {
          // The tool parses its input again, so it gets the original.
          const agent = context.agent && { ...context.agent, toolCallId: id };
          const output = await execute.call(tool, input, { ...context, ...(agent && { agent }) });
          if (isValidationError(output)) throw new Error(output.message);
          return output;
        },
      };
    },
  };
}
