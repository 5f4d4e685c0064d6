import type { MockChatAgentOptions } from "@trigger.dev/sdk/ai/test";
import { signChat } from "../src/identity.js";
import { type Question, startChat } from "../test/support/chat.js";
import { showQuestion, showTurn, type Turn } from "./transcript.js";

type Ask = (question: Question) => Promise<Turn>;

/** Starts a chat for the user "ann", and gives `talk` a function that asks a question and prints the turn. */
export async function inChat(options: MockChatAgentOptions, talk: (ask: Ask) => Promise<void>): Promise<void> {
  const chatId = crypto.randomUUID();
  const run = startChat({ chatId, clientData: signChat(chatId, "ann"), ...options });
  try {
    await talk(async (question) => {
      showQuestion(question);
      return showTurn(await run.ask(question));
    });
  } finally {
    await run.close();
  }
}
