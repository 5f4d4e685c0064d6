import { askForApprovals, withAttachments } from "@plimsoll-sandbox/sdk/trigger";
import { chat } from "@trigger.dev/sdk/ai";
import { stepCountIs } from "ai";
import { verifiedUser } from "../identity.js";
import { model } from "../model.js";
import { sandbox } from "../sandbox.js";
import { downloadAttachment } from "../storage.js";

const system = `You are a data analyst. Work out every figure with executeCode, and never guess one.
A note gives the path of each of the user's attachments. Look at a file before you rely on its shape.
Load data once and keep it in variables. Answer briefly, and say how you got the answer.`;

export const analyst = chat.agent({
  id: "analyst",
  tools: (event) => sandbox().tools(event),

  async onTurnStart(event) {
    // The sandbox checks the user too. Checking here keeps a stranger from spending the model's tokens.
    verifiedUser(event);
    sandbox().warm(event);
    await sandbox().attachFrom(event, event.uiMessages, downloadAttachment);
  },

  run: async ({ chatId, clientData, messages, tools, signal, streamText }) =>
    streamText({
      model: model(),
      system,
      messages: await withAttachments(messages, {
        download: downloadAttachment,
        user: verifiedUser({ chatId, clientData }),
      }),
      tools,
      prepareStep: askForApprovals,
      abortSignal: signal,
      stopWhen: stepCountIs(15),
    }),
});
