import { chat } from "@trigger.dev/sdk/ai";
import { type MockChatAgentOptions, type MockChatAgentTurn, mockChatAgent } from "@trigger.dev/sdk/ai/test";
import { stepCountIs, type UIMessage } from "ai";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import {
  askForApprovals,
  type ChatSandboxToolsOptions,
  chatSandbox,
  type ExecuteCodeOutput,
  type OutputDelta,
  withAttachmentsAsNames,
} from "../../src/trigger.js";
import { scriptedModel } from "./model.js";

const chunkLimit = 1_047_552;

type AgentOptions = Pick<
  Parameters<typeof chat.agent>[0],
  "idleTimeoutInSeconds" | "preloadIdleTimeoutInSeconds" | "onChatSuspend" | "onChatResume" | "onTurnStart"
> & { download?: (url: string) => Promise<Uint8Array> };

/**
 * Starts a run of a chat agent. It shares no object with any other, as a new process would not. The harness is global,
 * so close one before starting the next.
 */
export function startChat(
  options: Partial<ChatSandboxToolsOptions>,
  run: MockChatAgentOptions,
  { download, ...more }: AgentOptions = {},
) {
  const model = scriptedModel();
  const sandbox = chatSandbox({ user: () => "ann", minimumIsolation: "process", ...options });
  let history = (run.snapshot?.messages ?? []) as UIMessage[];
  const agent = chat.agent({
    id: crypto.randomUUID(),
    tools: sandbox.tools,
    async onTurnStart(event) {
      sandbox.warm(event);
      await sandbox.attachFrom(event, event.uiMessages, download);
    },
    onTurnComplete({ uiMessages }) {
      history = uiMessages;
    },
    run: async ({ messages, tools, signal, streamText }) =>
      streamText({
        model,
        messages: await withAttachmentsAsNames(messages, download),
        tools,
        abortSignal: signal,
        prepareStep: askForApprovals,
        stopWhen: stepCountIs(9),
      }),
    actionSchema: z.custom<UIMessage[]>(),
    onAction: ({ action }) => chat.history.set(action),
    ...more,
  });
  const harness = mockChatAgent(agent, run);
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= harness.close());
  onTestFinished(close);

  function send(message: UIMessage, ...steps: object[][]) {
    model.script.push(...steps);
    return harness.sendMessage(message).then(read);
  }
  return {
    sandbox,
    harness,
    model,
    close,
    send,
    /** One turn, in which the model makes these calls at once. */
    call: (...codes: string[]) =>
      send(
        userMessage(),
        codes.map((code) => ({ code })),
      ),
    /** Answers the latest message again, with these calls. */
    regenerate(...codes: string[]) {
      model.script.push(...codes.map((code) => [{ code }]));
      return harness.sendRegenerate().then(read);
    },
    /** Replaces the history, as an application's action for an edit, an undo or a compaction does. */
    async changeHistory(change: (messages: UIMessage[]) => UIMessage[]) {
      await harness.sendAction(change(history));
    },
    /** Answers the approval requests of an earlier turn, in order, as a page does. */
    decide({ chunks }: { chunks: MockChatAgentTurn["chunks"] }, ...decisions: boolean[]) {
      const id = chunks.find((chunk) => chunk.type === "start")?.messageId ?? "";
      const requests = chunks.filter((chunk) => chunk.type === "tool-approval-request");
      const parts = requests.slice(0, decisions.length).map(({ toolCallId, approvalId }, index) => ({
        type: "tool-resumeCode" as const,
        toolCallId,
        state: "approval-responded" as const,
        input: {},
        approval: { id: approvalId, approved: decisions[index] === true },
      }));
      return send({ id, role: "assistant", parts });
    },
    /** The tool's results as the model last got them. */
    results: () =>
      (model.doStreamCalls.at(-1)?.prompt ?? []).flatMap(({ role, content }) =>
        role === "tool" ? content.flatMap((part) => (part.type === "tool-result" ? [part.output] : [])) : [],
      ),
  };
}

export function userMessage(...parts: UIMessage["parts"]): UIMessage {
  return { id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text: "Go on" }, ...parts] };
}

/** The harness checks neither size nor JSON safety, so this does, for every turn. */
function read({ chunks }: MockChatAgentTurn) {
  for (const chunk of chunks) {
    expect(Buffer.byteLength(JSON.stringify(chunk))).toBeLessThan(chunkLimit);
    if ("output" in chunk) expect(JSON.parse(JSON.stringify(chunk.output))).toStrictEqual(chunk.output);
  }
  return {
    chunks,
    outputs: chunks.flatMap((c) => (c.type === "tool-output-available" ? [c.output as ExecuteCodeOutput] : [])),
    /** The calls that the user is asked to approve. */
    asked: chunks.flatMap((c) => {
      const call = chunks.find(
        (each) => each.type === "tool-input-available" && "toolCallId" in c && each.toolCallId === c.toolCallId,
      );
      return c.type === "tool-approval-request" ? [Object(call).input.call] : [];
    }),
    errors: chunks.flatMap((c) => (c.type === "tool-output-error" ? [c.errorText] : [])),
    attachmentErrors: chunks.flatMap((c) => (c.type === "data-plimsoll-attachment-error" ? [c.data] : [])),
    deltas: chunks.flatMap((c) => (c.type === "data-plimsoll-output" ? [c.data as OutputDelta] : [])),
  };
}
