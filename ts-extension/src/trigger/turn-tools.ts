// The tools of one turn of a chat, and their live output.

import { chat } from "@trigger.dev/sdk/ai";
import { type approvalOf, type CallContext, type ExecuteCodeTool, toTool } from "../ai-tool.js";
import { askingIn, type CodeTools, resumeTool } from "../code-mode/ai-resume.js";
import type { Catalogue } from "../code-mode/catalogue.js";
import { NotDispatchedError } from "../errors.js";
import type { CodeTool } from "../tool/code-tool.js";
import type { CallOptions, Conversation, History } from "../tool/conversation.js";
import type { Guide } from "../tool/guide.js";
import * as wording from "../wording.gen.js";
import { Deltas, type OutputDelta } from "./deltas.js";
import type { Follower } from "./follower.js";
import { historyOf } from "./history.js";
import { turnLabel } from "./turn-label.js";

interface Turn<Event> {
  event: Event;
  codeTool: CodeTool<Event>;
  guide: Guide | undefined;
  needsApproval: ReturnType<typeof approvalOf>;
  /** Whether the model gets resumeCode, with which a cell asks the user. */
  asks: boolean;
  /** The user's tools. */
  catalogue(): Promise<Catalogue<CallContext>>;
  conversation(): Promise<Conversation<Event>>;
  /** Undefined unless the session is to follow the chat. */
  follower: Follower<Event> | undefined;
}

export async function turnTools<Event>(turn: Turn<Event>): Promise<CodeTools | { executeCode: ExecuteCodeTool }> {
  const { event, codeTool, guide, needsApproval, asks, follower } = turn;
  // The calls of a turn wait on one promise, and so keep their order.
  const conversation = onceUnlessFailed(turn.conversation);
  const catalogue = onceUnlessFailed(turn.catalogue);
  let history: History | undefined;
  const followed = onceUnlessFailed(async () => {
    if (!follower) return {};
    const messages = chat.history.all();
    return { label: await turnLabel(messages), note: await follower.beforeCode(await conversation(), event, messages) };
  });
  /** The length of the prompt with which the model wrote code before it had the note. */
  let uninformedStep: number | undefined;

  async function call<T>(context: CallContext, task: (ready: Conversation<Event>, options: CallOptions) => Promise<T>) {
    const { toolCallId, abortSignal: signal, messages } = context;
    history ??= historyOf(chat.history.all());
    const deltas = new Deltas(toolCallId, (delta) => {
      if (!signal?.aborted) stream(delta);
    });
    try {
      const [ready, tools, { label, note }] = await Promise.all([conversation(), catalogue(), followed()]);
      uninformedStep ??= messages.length;
      if (note && messages.length === uninformedStep) {
        throw new NotDispatchedError("request", note.replace(/\.$/, ""), { code: "chat_changed" });
      }
      const asking = asks ? askingIn(messages) : undefined;
      return await task(ready, { signal, history, onOutput: deltas.add, tools: tools.bind(context), asking, label });
    } finally {
      deltas.flush();
    }
  }

  // If the user's tools cannot be had, the chat goes on, and a call of the tool reports why.
  const aboutTools = await catalogue().then(
    (tools) => tools.text(guide?.offered),
    () => "",
  );
  const executeCode = toTool({
    description: codeTool.description(guide, aboutTools, asks ? wording.sdkApprovalAsked : ""),
    schema: codeTool.schema(guide),
    needsApproval,
    execute: (input, context) => call(context, (ready, options) => ready.execute(input, event, options)),
  });
  if (!asks) return { executeCode };
  const resumeCode = resumeTool({
    pausedAt: async (name) => (await conversation()).pausedAt(name, event),
    resume: (name, context) => call(context, (ready, options) => ready.resume(name, event, options)),
  });
  return { executeCode, resumeCode };
}

function onceUnlessFailed<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make().catch((error) => {
      made = undefined;
      throw error;
    });
    return made;
  };
}

function stream(data: OutputDelta): void {
  try {
    chat.response.write({ type: "data-plimsoll-output", data, transient: true });
  } catch {
    // A call must not fail because its live output could not be shown. The result still has the output.
  }
}
