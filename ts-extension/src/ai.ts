import { jsonSchema, type Tool } from "ai";
import { CodeTool, type ExecuteCodeOptions } from "./tool/core.js";
import { type ExecuteCodeInput, inputSchema, parseInput } from "./tool/input.js";
import type { ExecuteCodeOutput } from "./tool/output.js";

export type { ApiChanges } from "./tool/changes.js";
export type { ExecuteCodeInput, ExecuteCodeOptions, ExecuteCodeOutput };

type ExecuteCodeTool = Tool<ExecuteCodeInput, ExecuteCodeOutput>;

/**
 * An AI SDK tool that runs the model's code in the session that `key` names. A refusal, or an answer that fails to
 * verify, reaches the model as a tool error and never as a result.
 *
 * Making it sends nothing and reads no setting. The AI SDK waits for a tool's schema but not for its description, so
 * the daemon's languages, packages, limits and APIs reach the model as the description of the `code` parameter.
 */
export function executeCode(options: ExecuteCodeOptions): ExecuteCodeTool {
  const core = new CodeTool(options);
  return toTool(core, core.description, () =>
    core.guide().then(
      ({ languages, text }) => inputSchema(languages, text),
      // A conversation can go on without the daemon. If the model calls the tool, that call reports the cause.
      () => inputSchema(),
    ),
  );
}

/**
 * Like {@link executeCode}, but asks the daemon now and puts what it offers in the tool's own description. Rejects if
 * the daemon cannot be reached, or a grant cannot be used. It opens no session.
 */
export async function describedExecuteCode(options: ExecuteCodeOptions): Promise<ExecuteCodeTool> {
  const core = new CodeTool(options);
  const { languages, text } = await core.guide();
  return toTool(core, `${core.description}\n\n${text}`, () => inputSchema(languages));
}

function toTool(core: CodeTool, description: string, schema: Parameters<typeof jsonSchema>[0]): ExecuteCodeTool {
  return {
    description,
    // A schema remembers its first answer, so each step gets a new one.
    inputSchema: () => jsonSchema<ExecuteCodeInput>(schema, { validate }),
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
