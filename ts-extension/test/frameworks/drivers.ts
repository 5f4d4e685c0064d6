// Each driver puts the tool into its real framework, with a scripted model.

import type { AccessOptions, ToolOptions } from "../../src/ai.js";
import { scriptedModel } from "../support/model.js";

/** Has the model run some code in a chat, and gives what the framework then sent to the model as the tool's result. */
export type Turn = ((chat: string, code: string) => Promise<unknown>) & { close?(): Promise<void> };

/** Makes one tool for all chats. */
export type Driver = (
  options: Omit<ToolOptions, "grants"> & AccessOptions<unknown> & { user?: string },
) => Promise<Turn>;

function lastResult(model: ReturnType<typeof scriptedModel>): unknown {
  const message = [...model.doGenerateCalls, ...model.doStreamCalls].at(-1)?.prompt.at(-1);
  return message?.role === "tool" && message.content[0]?.type === "tool-result" && message.content[0].output;
}

const ai: Driver = async (options) => {
  const { generateText, stepCountIs } = await import("ai");
  const { executeCode } = await import("../../src/ai.js");
  return async (chat, code) => {
    const model = scriptedModel([{ code }]);
    const tools = { executeCode: executeCode({ ...options, key: ["ai", chat] }) };
    await generateText({ model, tools, prompt: "Go", stopWhen: stepCountIs(3) });
    return lastResult(model);
  };
};

const mastra: Driver = async (options) => {
  process.env.MASTRA_TELEMETRY_DISABLED = "1";
  const { Agent } = await import("@mastra/core/agent");
  const { RequestContext } = await import("@mastra/core/request-context");
  const adapter = await import("../../src/mastra.js");
  const executeCode = await adapter.executeCode({
    ...options,
    key: ({ requestContext }) => ["mastra", requestContext?.get("chat") as string],
  });
  return async (chat, code) => {
    const model = scriptedModel([{ code }]);
    const agent = new Agent({
      id: "analyst",
      name: "Analyst",
      instructions: "Compute.",
      model,
      tools: { executeCode },
    });
    await agent.generate("Go", { requestContext: new RequestContext([["chat", chat]]) });
    return lastResult(model);
  };
};

const langchain: Driver = async (options) => {
  const { createAgent, FakeToolCallingModel, ToolMessage } = await import("langchain");
  const { executeCode } = await import("../../src/langchain.js");
  const tool = await executeCode({ ...options, key: ({ configurable }) => ["langchain", configurable?.thread_id] });
  return async (chat, code) => {
    const model = new FakeToolCallingModel({ toolCalls: [[{ id: "call_0", name: tool.name, args: { code } }], []] });
    const { messages } = await createAgent({ model, tools: [tool] }).invoke(
      { messages: "Go" },
      { configurable: { thread_id: chat } },
    );
    return messages.find((message) => ToolMessage.isInstance(message))?.content;
  };
};

const openaiAgents: Driver = async (options) => {
  const { Agent, Runner, setTracingDisabled, Usage } = await import("@openai/agents");
  const { executeCode } = await import("../../src/openai-agents.js");
  setTracingDisabled(true);
  const tool = await executeCode<{ chat: string }>({ ...options, key: ({ context }) => ["openai", context.chat] });
  return async (chat, code) => {
    let seen: unknown;
    const agent = new Agent<{ chat: string }>({
      name: "Analyst",
      tools: [tool],
      model: {
        async getResponse({ input }) {
          const last = input.at(-1);
          if (typeof last === "object" && last.type === "function_call_result") seen = last.output;
          const call = { type: "function_call" as const, callId: "call_0", name: tool.name };
          const content = [{ type: "output_text" as const, text: "Done." }];
          const done = { role: "assistant" as const, type: "message" as const, status: "completed" as const, content };
          return { usage: new Usage(), output: [seen ? done : { ...call, arguments: JSON.stringify({ code }) }] };
        },
        getStreamedResponse() {
          throw new Error("this model does not stream");
        },
      },
    });
    await new Runner({ tracingDisabled: true }).run(agent, "Go", { context: { chat } });
    return seen;
  };
};

export const adapters = { ai, mastra, langchain, "openai-agents": openaiAgents };

/** Mastra needs Node 22. `make test-node24` runs its tests if this Node is older. */
export const cannotRun = (name: string) => name === "mastra" && Number.parseInt(process.versions.node, 10) < 22;
