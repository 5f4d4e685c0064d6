// Asks for a paused cell's approvals without the help of the model, which could forget or misquote them.

import type { LanguageModel, ModelMessage } from "ai";
import { newRequestId } from "../connection.js";
import { openPause, type ResumeCodeInput, resumeCalls, resumeToolName } from "./ai-messages.js";

/**
 * A `prepareStep` for an agent that has `resumeCode`. When a cell has paused, the next step makes the approval requests,
 * and after a denial it lets the cell go on. Such a step calls no model and costs no tokens. For any other step it
 * gives undefined, so it combines with your own as `askForApprovals(step) ?? yours(step)`.
 */
export function askForApprovals({ messages }: { messages: ModelMessage[] }): { model: LanguageModel } | undefined {
  const inputs = nextResumeInputs(messages);
  return inputs.length > 0 ? { model: modelThatCalls(inputs) } : undefined;
}

function nextResumeInputs(messages: ModelMessage[]): ResumeCodeInput[] {
  const open = openPause(messages);
  if (!open) return [];
  const { calls, sequence, recordSha256 } = open.paused;
  const made = resumeCalls(open.after, recordSha256);
  if (made.length === 0) return calls.map((call) => ({ sequence, recordSha256, call }));
  // The AI SDK runs nothing for a denied call, so the cell has not heard of it.
  return made.every(({ approved }) => approved === false) ? [{ sequence, recordSha256 }] : [];
}

/** A step's tool calls can come only from a model, so this has a model's shape. */
function modelThatCalls(inputs: ResumeCodeInput[]): LanguageModel {
  const content = inputs.map((input) => ({
    type: "tool-call" as const,
    toolCallId: `resume_${newRequestId().slice(0, 24)}`,
    toolName: resumeToolName,
    input: JSON.stringify(input),
  }));
  const finishReason = { unified: "tool-calls" as const, raw: undefined };
  const usage = {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  };
  return {
    specificationVersion: "v3",
    provider: "plimsoll",
    modelId: "approvals",
    // The AI SDK would otherwise download each file of the chat for this step.
    supportedUrls: { "*/*": [/./] },
    doGenerate: async () => ({ content, finishReason, usage, warnings: [] }),
    doStream: async () => ({
      stream: new ReadableStream({
        start(controller) {
          for (const part of [...content, { type: "finish" as const, finishReason, usage }]) controller.enqueue(part);
          controller.close();
        },
      }),
    }),
  };
}
