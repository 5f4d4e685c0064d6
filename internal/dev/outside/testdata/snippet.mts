import { mockChatAgent } from "@trigger.dev/sdk/ai/test";

const ownerOf = () => "ada";
const run = async ({ tools }) => console.log(agent.id, "has", Object.keys(tools).join());

// SNIPPET

const harness = mockChatAgent(agent, { chatId: "chat" });
await harness.sendMessage({ id: "1", role: "user", parts: [{ type: "text", text: "Hello" }] });
await harness.close();
