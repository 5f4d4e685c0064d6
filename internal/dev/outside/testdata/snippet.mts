import { mockChatAgent } from "@trigger.dev/sdk/ai/test";
import { chat } from "@trigger.dev/sdk/ai";
import { simulateReadableStream, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const ownerOf = () => "ada";
const refundOrder = async () => "refunded";
const listOrders = tool({ inputSchema: z.object({}), execute: async () => [] });

// This model says nothing, and prints what it was offered.
const model = new MockLanguageModelV3({
  async doStream({ tools = [] }) {
    const offered = JSON.stringify(tools);
    const forCode = ["listOrders", "refund"].filter((name) => offered.includes(name));
    console.log(agent.id, "has", tools[0]?.name, "whose code can call", forCode.join());
    const finish = { type: "finish", finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} } };
    return { stream: simulateReadableStream({ chunks: [finish] }) };
  },
});

// SNIPPET

const harness = mockChatAgent(agent, { chatId: "chat" });
await harness.sendMessage({ id: "1", role: "user", parts: [{ type: "text", text: "Hello" }] });
await harness.close();
