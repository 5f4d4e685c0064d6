// The code tool for the AI SDK.

import { type ApprovalOptions, approvalOf, type CallContext, type ExecuteCodeTool, toTool } from "./ai-tool.js";
import type { ExecuteCodeInput } from "./tool/input.js";
import { type KeyedOptions, type KeyedUserOptions, keyedTool } from "./tool/keyed.js";

export type * from "./tool/public.js";

export interface ExecuteCodeOptions extends KeyedOptions<CallContext>, ApprovalOptions {}
export interface ExecuteCodeUserOptions extends KeyedUserOptions<CallContext>, ApprovalOptions {}

/**
 * An AI SDK tool that runs the model's code in the session that `key` names. A refusal, or an answer that fails to
 * verify, reaches the model as a tool error and never as a result.
 *
 * Making it sends nothing and reads no setting. The AI SDK waits for a tool's schema but not for its description, so
 * the daemon's languages, packages, limits and APIs reach the model as the description of the `code` parameter.
 */
export function executeCode(options: ExecuteCodeUserOptions): ExecuteCodeTool;
export function executeCode(options: ExecuteCodeOptions): ExecuteCodeTool;
export function executeCode(options: ExecuteCodeUserOptions): ExecuteCodeTool {
  const { codeTool, ...shared } = prepare(options);
  const schema = () => codeTool.guideIfAny().then((guide) => codeTool.schema(guide, guide?.text));
  return toTool({ ...shared, description: codeTool.description(), schema });
}

/**
 * Like {@link executeCode}, but asks the daemon now and puts what it offers in the tool's own description. Rejects if
 * the daemon cannot be reached, or a grant cannot be used. It opens no session.
 */
export function describedExecuteCode(options: ExecuteCodeUserOptions): Promise<ExecuteCodeTool>;
export function describedExecuteCode(options: ExecuteCodeOptions): Promise<ExecuteCodeTool>;
export async function describedExecuteCode(options: ExecuteCodeUserOptions): Promise<ExecuteCodeTool> {
  const { codeTool, ...shared } = prepare(options);
  const guide = await codeTool.guide();
  return toTool({ ...shared, description: codeTool.description(guide), schema: codeTool.schema(guide) });
}

function prepare(options: ExecuteCodeUserOptions) {
  const { codeTool, conversation } = keyedTool(options, ["needsApproval"]);
  const execute = async (input: ExecuteCodeInput, context: CallContext) =>
    conversation(context).execute(input, context, { signal: context.abortSignal });
  return { codeTool, execute, needsApproval: approvalOf(options) };
}
