// The part of the demo in which code calls the application's tools, and waits for an approval.

import type { MockChatAgentOptions } from "@trigger.dev/sdk/ai/test";
import { signChat } from "../src/identity.js";
import { refunds } from "../src/tools.js";
import { startChat } from "../test/support/chat.js";
import { check, say, showQuestion, showTurn } from "./transcript.js";

const cells = {
  javascript: `const lost = (await tools.listOrders()).filter(({ status }) => status === "lost");
const [dearest] = lost.sort((a, b) => b.cents - a.cents);
const { cents } = await tools.refundOrder({ orderId: dearest.id });
\`\${cents} cents for one of \${lost.length} lost orders\``,
  python: `import pandas as pd
lost = pd.DataFrame(tools.listOrders()).query("status == 'lost'")
cents = tools.refundOrder(orderId=lost.id[lost.cents.idxmax()])["cents"]
f"{cents} cents for one of {len(lost)} lost orders"`,
};

/** `meanwhile` runs while the approval waits, when the chat has no run. */
export async function showRefund(
  language: keyof typeof cells,
  options: MockChatAgentOptions,
  meanwhile: () => Promise<void>,
): Promise<void> {
  const chatId = crypto.randomUUID();
  const chat = { chatId, clientData: signChat(chatId, "ann"), ...options };
  const question = { text: "Refund the dearest of my lost orders.", language, code: cells[language] };

  const first = startChat(chat);
  showQuestion(question);
  const { approval } = showTurn(await first.ask(question).finally(first.close));
  say("approve?", JSON.stringify(approval?.input.call ?? null));
  check(approval && refunds.length === 0, "the cell is paused at the refund, and nothing has been refunded");

  await meanwhile();

  const second = startChat({ ...chat, continuation: true, snapshot: first.snapshot() });
  say("user", "approves");
  const { output } = showTurn(await second.decide(approval, true).finally(second.close));
  check(output?.value === "'5400 cents for one of 2 lost orders'", "a new run went on from there, with its variables");
  check(refunds.map(({ orderId }) => orderId).join() === "A-2", "the refund was made once");
}
