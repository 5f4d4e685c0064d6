// The code tool for the AI SDK.

import type { ToolSet } from "ai";
import { AiTools } from "./ai-keyed.js";
import type { ApprovalOptions, CallContext, ExecuteCodeTool } from "./ai-tool.js";
import type { CodeTools } from "./code-mode/ai-resume.js";
import type { KeyedOptions, KeyedToolsOptions, KeyedUserOptions } from "./tool/keyed.js";

export { askForApprovals } from "./code-mode/ai-ask.js";
export type { ResumeCodeInput } from "./code-mode/ai-messages.js";
export type { CodeTools, ResumeCodeOutput } from "./code-mode/ai-resume.js";
export { type PictureOptions, withPictures } from "./pictures/middleware.js";
export type * from "./tool/public.js";

export interface ExecuteCodeOptions extends KeyedOptions<CallContext>, ApprovalOptions {}
export interface ExecuteCodeUserOptions extends KeyedUserOptions<CallContext>, ApprovalOptions {}
export interface ExecuteCodeToolsOptions extends KeyedToolsOptions<ToolSet, CallContext>, ApprovalOptions {}

/**
 * An AI SDK tool that runs the model's code in the session that `key` names. A refusal, or an answer that fails to
 * verify, reaches the model as a tool error and never as a result. It cannot ask the user about a call that the code
 * makes: {@link codeTools} can.
 *
 * Making it sends nothing and reads no setting. The AI SDK waits for a tool's schema but not for its description, so
 * the daemon's languages, packages, limits and APIs reach the model as the description of the `code` parameter.
 */
export function executeCode(options: ExecuteCodeToolsOptions): ExecuteCodeTool;
export function executeCode(options: ExecuteCodeUserOptions): ExecuteCodeTool;
export function executeCode(options: ExecuteCodeOptions): ExecuteCodeTool;
export function executeCode(options: ExecuteCodeToolsOptions): ExecuteCodeTool {
  return new AiTools(options, { asks: false }).executeCode();
}

/**
 * Like {@link executeCode}, but asks the daemon now and puts what it offers in the tool's own description. Rejects if
 * the daemon cannot be reached, or a grant cannot be used. It opens no session.
 */
export function describedExecuteCode(options: ExecuteCodeToolsOptions): Promise<ExecuteCodeTool>;
export function describedExecuteCode(options: ExecuteCodeUserOptions): Promise<ExecuteCodeTool>;
export function describedExecuteCode(options: ExecuteCodeOptions): Promise<ExecuteCodeTool>;
export async function describedExecuteCode(options: ExecuteCodeToolsOptions): Promise<ExecuteCodeTool> {
  return new AiTools(options, { asks: false }).describedExecuteCode();
}

/**
 * {@link executeCode}, and a second tool with which a cell asks the user for approval. Give both to the model under
 * these names, and `askForApprovals` as `prepareStep`.
 */
export function codeTools(options: ExecuteCodeToolsOptions): CodeTools {
  const tools = new AiTools(options, { asks: true });
  return { executeCode: tools.executeCode(), resumeCode: tools.resumeCode() };
}
