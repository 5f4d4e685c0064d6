// The tool resumeCode, which carries a paused cell through the AI SDK's approvals.
//
// The AI SDK decides on approval before it runs a tool, and a cell finds out what it needs only while it runs. So a
// paused cell ends executeCode, and this second tool asks and goes on.

import { isDeepEqualData, jsonSchema, type ModelMessage, type Tool } from "ai";
import { type CallContext, type ExecuteCodeTool, toModelOutput, validator } from "../ai-tool.js";
import type { PausedResult } from "../pause/types.js";
import type { ExecuteCodeOutput } from "../tool/output.js";
import { onlyOptions, refuseUnless } from "../validate.js";
import * as wording from "../wording.gen.js";
import { type ResumeCodeInput, resumeCalls } from "./ai-messages.js";
import { type PauseName, toCallToApprove } from "./approvals.js";
import type { Asking } from "./approver.js";

/** Of several calls that were approved together, the last has the cell's result. */
export type ResumeCodeOutput = ExecuteCodeOutput | { approved: true; notice: string };

export type ResumeCodeTool = Tool<ResumeCodeInput, ResumeCodeOutput>;

/** A type alias, unlike an interface, can be given where the AI SDK takes a `ToolSet`. */
export type CodeTools = { executeCode: ExecuteCodeTool; resumeCode: ResumeCodeTool };

/** How the tool reaches the chat's conversation. */
interface Cells {
  /** Fetches the verified result. It is undefined if the session has no such pause in its chain. */
  pausedAt(name: PauseName, context: CallContext): Promise<PausedResult | undefined>;
  resume(name: PauseName, context: CallContext): Promise<ExecuteCodeOutput>;
}

/** A decision counts only for the very call that the user was shown. */
export function askingIn(messages: ModelMessage[]): Asking {
  return {
    step: messages,
    decisionOn: (recordSha256, call) =>
      resumeCalls(messages, recordSha256).find(
        ({ input, approved }) => approved !== undefined && isDeepEqualData(input.call, call),
      )?.approved,
  };
}

export function resumeTool(cells: Cells): ResumeCodeTool {
  async function isPending(input: ResumeCodeInput, context: CallContext): Promise<boolean> {
    const paused = await cells.pausedAt(input, context);
    const call = paused?.pending.find(({ id }) => id === input.call?.id);
    return call !== undefined && isDeepEqualData(toCallToApprove(call), input.call);
  }

  return {
    description: wording.sdkResumeDescription,
    inputSchema: jsonSchema<ResumeCodeInput>(inputSchema, { validate: validator(parseInput) }),

    // The user is never asked about a call that the model made up: `execute` refuses it. But the AI SDK asks this again
    // after an approval, and takes false for a denial, so a daemon that is down must not give false.
    needsApproval: async (input, context) =>
      input.call !== undefined &&
      (wasDecided(input, context.messages) || isPending(input, context as CallContext).catch(() => true)),

    async execute(input, context) {
      const decided = resumeCalls(context.messages, input.recordSha256).filter(
        ({ approved }) => approved !== undefined,
      );
      if (input.call) {
        const own = decided.find(({ toolCallId }) => toolCallId === context.toolCallId);
        refuseUnless(own?.approved || (await isPending(input, context)), wording.sdkNotTheCall);
        const together = decided.filter(({ approved, decidedAt }) => approved && decidedAt === own?.decidedAt);
        if (own && own !== together.at(-1)) return { approved: true, notice: wording.sdkApprovedWithOthers };
      }
      return cells.resume(input, context);
    },

    toModelOutput: ({ output }) => ("approved" in output ? { type: "json", value: output } : toModelOutput({ output })),
  };
}

function wasDecided({ recordSha256, call }: ResumeCodeInput, messages: ModelMessage[]): boolean {
  return call !== undefined && askingIn(messages).decisionOn(recordSha256, call) !== undefined;
}

const inputSchema = {
  type: "object" as const,
  properties: {
    sequence: { type: "integer" as const, description: "paused.sequence" },
    recordSha256: { type: "string" as const, description: "paused.recordSha256" },
    call: { type: "object" as const, description: "One of paused.calls", additionalProperties: true },
  },
  required: ["sequence", "recordSha256"],
  additionalProperties: false,
};

function parseInput(value: unknown): ResumeCodeInput {
  const input = value as ResumeCodeInput;
  onlyOptions(input, ["sequence", "recordSha256", "call"]);
  const { sequence, recordSha256, call } = input;
  refuseUnless(Number.isSafeInteger(sequence) && sequence > 0, "sequence must be that of the result's paused");
  refuseUnless(typeof recordSha256 === "string", "recordSha256 must be that of the result's paused");
  refuseUnless(!call || typeof call.id === "string", wording.sdkNotTheCall);
  return { sequence, recordSha256, ...(call && { call }) };
}
