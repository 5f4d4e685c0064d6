// Reads a chat's pauses and the user's decisions from the AI SDK's messages.

import type { ModelMessage, ToolResultPart } from "ai";
import type { CallToApprove, PausedOutput, PauseName } from "./approvals.js";

export const resumeToolName = "resumeCode";

/** The input of `resumeCode`, which is what an approval request shows. */
export interface ResumeCodeInput extends PauseName {
  /** Without it, nobody is asked, and the cell goes on with the decisions that have been made. */
  call?: CallToApprove | undefined;
}

/** One call of `resumeCode`, and what the user said to it. */
export interface ResumeCall {
  toolCallId: string;
  input: ResumeCodeInput;
  approved?: boolean;
  /** The index of the message with the decision. */
  decidedAt?: number;
}

/** Finds the calls of `resumeCode` for one pause, in order. It goes by their shape, as the tool can have any name. */
export function resumeCalls(messages: readonly ModelMessage[], recordSha256: string): ResumeCall[] {
  const calls: ResumeCall[] = [];
  // Some models reuse their IDs, so each stands for the latest call that had it.
  const byCallId = new Map<string, ResumeCall | undefined>();
  const byApprovalId = new Map<string, ResumeCall | undefined>();
  for (const [index, { content }] of messages.entries()) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call") {
        const input: ResumeCodeInput = Object(part.input);
        const call = input.recordSha256 === recordSha256 ? { toolCallId: part.toolCallId, input } : undefined;
        byCallId.set(part.toolCallId, call);
        if (call) calls.push(call);
      } else if (part.type === "tool-approval-request") {
        byApprovalId.set(part.approvalId, byCallId.get(part.toolCallId));
      } else if (part.type === "tool-approval-response") {
        const call = byApprovalId.get(part.approvalId);
        // The AI SDK too keeps to the first decision.
        if (call && call.approved === undefined)
          Object.assign(call, { approved: part.approved === true, decidedAt: index });
      }
    }
  }
  return calls;
}

/** The pause that the code's latest result tells of, unless the user has written since. `after` has the later messages. */
export function openPause(
  messages: readonly ModelMessage[],
): { paused: PausedOutput; after: ModelMessage[] } | undefined {
  for (const [index, { role, content }] of [...messages.entries()].reverse()) {
    if (role === "user") return undefined;
    if (role !== "tool") continue;
    const results = content.flatMap((part) => (part.type === "tool-result" ? [jsonOf(part.output)] : []));
    const ofCode = results.filter(({ outcome, recordSha256 }) => outcome && recordSha256);
    if (ofCode.length === 0) continue;
    const paused = ofCode.find((result) => Array.isArray(result.paused?.calls))?.paused;
    return paused && { paused, after: messages.slice(index + 1) };
  }
  return undefined;
}

/** A result with pictures has its JSON as the text of its first part. */
function jsonOf(output: ToolResultPart["output"]): { outcome?: string; recordSha256?: string; paused?: PausedOutput } {
  if (output.type === "json") return Object(output.value);
  const [first] = output.type === "content" ? output.value : [];
  try {
    return Object(JSON.parse(first?.type === "text" ? first.text : "{}"));
  } catch {
    return {}; // It is another tool's text.
  }
}
