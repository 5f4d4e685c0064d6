// This import must run before any task is defined: it installs the catalog that tasks register in.
import "@trigger.dev/sdk/ai/test";

import type { ExecuteCodeOutput, ResumeCodeInput } from "@plimsoll-sandbox/sdk/trigger";
import { type MockChatAgentOptions, mockChatAgent } from "@trigger.dev/sdk/ai/test";
import type { FileUIPart, UIMessage } from "ai";
import { modelKey } from "../../src/model.js";
import { analyst } from "../../src/trigger/analyst.js";
import { type Cell, scriptedModel } from "./model.js";

export const production = { ctx: { environment: { type: "PRODUCTION" } } } as const;

/**
 * A user's message, and the cell that the scripted model runs in answer. In the code, `$ATTACHMENT` stands for the
 * newest path that the model has been told.
 */
export interface Question extends Cell {
  text: string;
  /** CSV files, by name. */
  files?: Record<string, string>;
  /** Files of any type, or in the application's storage. */
  parts?: FileUIPart[];
}

export interface ApprovalRequest {
  messageId: string;
  toolCallId: string;
  approvalId: string;
  input: ResumeCodeInput;
}

/** Starts a run of the real agent on Trigger.dev's offline harness, which is global: close one before the next. */
export function startChat(options: MockChatAgentOptions) {
  let cell: Cell = { code: "" };
  const model = scriptedModel((path) => ({ ...cell, code: cell.code.replaceAll("$ATTACHMENT", path) }));
  const harness = mockChatAgent(analyst, { ...options, setupLocals: ({ set }) => set(modelKey, model) });

  /** With no message, it regenerates the latest answer. */
  async function send(message?: UIMessage) {
    const { chunks } = await (message ? harness.sendMessage(message) : harness.sendRegenerate());
    const request = chunks.find((chunk) => chunk.type === "tool-approval-request");
    const inputs = chunks.filter((chunk) => chunk.type === "tool-input-available");
    const input = inputs.find(({ toolCallId }) => toolCallId === request?.toolCallId)?.input as ResumeCodeInput;
    const messageId = chunks.find((chunk) => chunk.type === "start")?.messageId ?? "";
    return {
      output: chunks.find((chunk) => chunk.type === "tool-output-available")?.output as ExecuteCodeOutput | undefined,
      error: chunks.find((chunk) => "errorText" in chunk)?.errorText,
      attachmentError: chunks.find((chunk) => chunk.type === "data-plimsoll-attachment-error"),
      answer: chunks.map((chunk) => (chunk.type === "text-delta" ? chunk.delta : "")).join(""),
      approval: request && { ...request, messageId, input },
    };
  }

  function ask(question: Question) {
    cell = question;
    return send(toMessage(question));
  }

  /** Sends what a page does when its user has answered an approval request. */
  function decide({ messageId, toolCallId, approvalId, input }: ApprovalRequest, approved: boolean) {
    const approval = { id: approvalId, approved };
    const part = { type: "tool-resumeCode", toolCallId, state: "approval-responded", input, approval } as const;
    return send({ id: messageId, role: "assistant", parts: [part] });
  }

  return {
    ask,
    decide,
    regenerate: () => send(),
    model,
    snapshot: () => harness.getSnapshot(),
    close: () => harness.close(),
  };
}

function toMessage({ text, files = {}, parts = [] }: Question): UIMessage {
  const attachments = Object.entries(files).map(([filename, content]) => ({
    type: "file" as const,
    filename,
    mediaType: "text/csv",
    url: `data:text/csv;base64,${Buffer.from(content).toString("base64")}`,
  }));
  return { id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }, ...attachments, ...parts] };
}
