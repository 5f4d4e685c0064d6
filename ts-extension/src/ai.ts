import { jsonSchema, type Tool } from "ai";
import { CodeTool, type ExecuteCodeOptions } from "./tool/core.js";
import { type ExecuteCodeInput, inputSchema, parseInput } from "./tool/input.js";
import type { ExecuteCodeOutput } from "./tool/output.js";

export type { ExecuteCodeInput, ExecuteCodeOptions, ExecuteCodeOutput };

/**
 * An AI SDK tool that runs the model's code in the session that `key` names. A refusal, or an answer that fails to
 * verify, reaches the model as a tool error and never as a result.
 */
export function executeCode(options: ExecuteCodeOptions): Tool<ExecuteCodeInput, ExecuteCodeOutput> {
  const core = new CodeTool(options);
  return {
    description: core.description,
    inputSchema: jsonSchema<ExecuteCodeInput>(structuredClone(inputSchema), { validate }),
    // The tool call's ID is no request ID: models reuse them, and would get an earlier call's answer.
    execute: (input, { abortSignal }) => core.execute(input, abortSignal),
  };
}

function validate(value: unknown) {
  try {
    return { success: true as const, value: parseInput(value) };
  } catch (error) {
    return { success: false as const, error: error as Error };
  }
}
