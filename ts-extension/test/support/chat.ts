import { chat } from "@trigger.dev/sdk/ai";
import { type MockChatAgentOptions, type MockChatAgentTurn, mockChatAgent } from "@trigger.dev/sdk/ai/test";
import { stepCountIs, type UIMessage } from "ai";
import { expect, onTestFinished } from "vitest";
import {
  type ChatSandboxOptions,
  chatSandbox,
  type ExecuteCodeOutput,
  type OutputDelta,
  withAttachmentsAsNames,
} from "../../src/trigger.js";
import { scriptedModel } from "./model.js";

const chunkLimit = 1_047_552;

type AgentOptions = Pick<
  Parameters<typeof chat.agent>[0],
  "idleTimeoutInSeconds" | "preloadIdleTimeoutInSeconds" | "onChatSuspend" | "onChatResume"
> & { download?: (url: string) => Promise<Uint8Array> };

/**
 * Starts a run of a chat agent. It shares no object with any other, as a new process would not. The harness is global,
 * so close one before starting the next.
 */
export function startChat(
  options: Partial<ChatSandboxOptions>,
  run: MockChatAgentOptions,
  { download, ...more }: AgentOptions = {},
) {
  const model = scriptedModel();
  const sandbox = chatSandbox({ user: () => "ann", minimumIsolation: "process", ...options });
  const agent = chat.agent({
    id: crypto.randomUUID(),
    tools: sandbox.tools,
    async onTurnStart(event) {
      sandbox.warm(event);
      await sandbox.attachFrom(event, event.uiMessages, download);
    },
    run: async ({ messages, tools, signal, streamText }) =>
      streamText({
        model,
        messages: await withAttachmentsAsNames(messages, download),
        tools,
        abortSignal: signal,
        stopWhen: stepCountIs(9),
      }),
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
    errors: chunks.flatMap((c) => (c.type === "tool-output-error" ? [c.errorText] : [])),
    attachmentErrors: chunks.flatMap((c) => (c.type === "data-plimsoll-attachment-error" ? [c.data] : [])),
    deltas: chunks.flatMap((c) => (c.type === "data-plimsoll-output" ? [c.data as OutputDelta] : [])),
  };
}
