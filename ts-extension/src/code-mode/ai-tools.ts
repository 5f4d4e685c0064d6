// Brings the AI SDK's tools, and those of its MCP client, to the shape that code can call.

import { asSchema, type ToolSet } from "ai";
import type { CallContext } from "../ai-tool.js";
import { checkToolName, ToolError } from "../pause/tool.js";
import { refuseUnless } from "../validate.js";
import {
  type AppTool,
  approvalKind,
  checkJsonSchema,
  checkStandardSchema,
  invalidInput,
  isStandardSchema,
  type JsonSchema,
} from "./app-tool.js";
import { Catalogue } from "./catalogue.js";
import { checkRequireApproval, toolEntries } from "./options.js";

type Tool = ToolSet[string];

/** For tools that are the same for every user. It checks them now, and reads their schemas when they are first needed. */
export function aiCatalogue(
  tools: ToolSet | undefined,
  requireApproval: readonly string[],
): () => Promise<Catalogue<CallContext>> {
  const entries = checkedEntries(tools);
  checkRequireApproval(
    requireApproval,
    entries.map(([name]) => name),
  );
  let catalogue: Promise<Catalogue<CallContext>> | undefined;
  return () => {
    catalogue ??= usersAiCatalogue(Object.fromEntries(entries), requireApproval);
    return catalogue;
  };
}

/** For the tools of one user, who may lack some of those in `requireApproval`. */
export async function usersAiCatalogue(
  tools: ToolSet,
  requireApproval: readonly string[],
): Promise<Catalogue<CallContext>> {
  const converted = await Promise.all(checkedEntries(tools).map(([name, tool]) => fromAiTool(name, tool)));
  return new Catalogue(converted, requireApproval);
}

function checkedEntries(tools: ToolSet | undefined): [string, Tool][] {
  const entries = toolEntries(tools);
  for (const [name, tool] of entries) {
    checkToolName(name);
    refuseUnless(
      typeof tool?.execute === "function",
      `code cannot call the tool ${JSON.stringify(name)}, which has no execute`,
    );
  }
  return entries;
}

async function fromAiTool(name: string, tool: Tool): Promise<AppTool<CallContext>> {
  const { needsApproval } = tool;
  const inputSchema = (await asSchema(tool.inputSchema).jsonSchema) as JsonSchema;
  return {
    name,
    description: typeof tool.description === "string" ? tool.description : "",
    inputSchema,
    outputSchema: tool.outputSchema && ((await asSchema(tool.outputSchema).jsonSchema) as JsonSchema),
    approval: approvalKind(needsApproval),
    async prepare(given, { id, signal }, context) {
      const input = (await check(tool, inputSchema, given)) as never;
      const options = { ...context, toolCallId: id, ...(signal && { abortSignal: signal }) };
      return {
        needsApproval: Boolean(
          typeof needsApproval === "function" ? await needsApproval(input, options) : needsApproval,
        ),
        async run() {
          const output = await finalOutput(tool.execute?.(input, options));
          // The MCP client gives each of its tools this property.
          return "_meta" in tool ? fromMcpResult(output) : output;
        },
      };
    },
  };
}

/** Gives the input as the tool's schema has parsed it. The AI SDK would let a bare JSON Schema pass anything. */
async function check(tool: Tool, jsonSchema: JsonSchema, input: unknown): Promise<unknown> {
  if (isStandardSchema(tool.inputSchema)) return checkStandardSchema(tool.inputSchema, input);
  const result = await asSchema(tool.inputSchema).validate?.(input);
  if (!result) checkJsonSchema(jsonSchema, input);
  else if (!result.success) throw invalidInput([result.error.message]);
  return result ? result.value : input;
}

/** A tool can yield its progress, and then its last value is its result. */
async function finalOutput(output: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (const value of output as AsyncIterable<unknown>) last = value;
  return last;
}

/** Takes the data out of an MCP result. MCP means an error's text for the model, so the code may see it. */
function fromMcpResult(result: unknown): unknown {
  const { content, structuredContent, isError } = Object(result);
  if (!Array.isArray(content)) return result;
  const texts = content.filter(({ type }) => type === "text").map(({ text }) => text);
  if (isError) throw new ToolError(texts.join("\n"));
  return structuredContent ?? (texts.length === content.length ? texts.join("\n") : content);
}
