// The tools of one turn of a chat, and their live output.

import { chat } from "@trigger.dev/sdk/ai";
import { type approvalOf, type CallContext, type ExecuteCodeTool, toTool } from "../ai-tool.js";
import { askingIn, type CodeTools, resumeTool } from "../code-mode/ai-resume.js";
import type { Catalogue } from "../code-mode/catalogue.js";
import type { CodeTool } from "../tool/code-tool.js";
import type { CallOptions, Conversation, History } from "../tool/conversation.js";
import type { Guide } from "../tool/guide.js";
import * as wording from "../wording.gen.js";
import { Deltas, type OutputDelta } from "./deltas.js";
import { historyOf } from "./history.js";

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
}

export async function turnTools<Event>(turn: Turn<Event>): Promise<CodeTools | { executeCode: ExecuteCodeTool }> {
  const { event, codeTool, guide, needsApproval, asks } = turn;
  // The calls of a turn wait on one promise, and so keep their order.
  const conversation = onceUnlessFailed(turn.conversation);
  const catalogue = onceUnlessFailed(turn.catalogue);
  let history: History | undefined;

  async function call<T>(context: CallContext, task: (ready: Conversation<Event>, options: CallOptions) => Promise<T>) {
    const { toolCallId, abortSignal: signal, messages } = context;
    history ??= historyOf(chat.history.all());
    const deltas = new Deltas(toolCallId, (delta) => {
      if (!signal?.aborted) stream(delta);
    });
    try {
      const [ready, tools] = await Promise.all([conversation(), catalogue()]);
      const asking = asks ? askingIn(messages) : undefined;
      return await task(ready, { signal, history, onOutput: deltas.add, tools: tools.bind(context), asking });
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
