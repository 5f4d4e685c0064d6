// Sees to it that each turn's history is compared with the session once, before the turn's first code.

import { taskContext } from "@trigger.dev/core/v3";
import { chat } from "@trigger.dev/sdk/ai";
import type { UIMessage } from "ai";
import { NotDispatchedError, PlimsollError } from "../errors.js";
import type { Conversation } from "../tool/conversation.js";
import { onlyOptions, optionalFlag } from "../validate.js";
import * as wording from "../wording.gen.js";
import { followChat } from "./follow.js";
import { turnLabel } from "./turn-label.js";

/** With `allowFilesOnly`, a rewind that cannot bring the variables back ends them, and brings back the files. */
export type RewindOption = boolean | { allowFilesOnly?: boolean | undefined };

/** Undefined if the option is off. */
export function followerFor<Event>(option: RewindOption | undefined): Follower<Event> | undefined {
  if (typeof option !== "object" || option === null) {
    return optionalFlag("rewind", option) ? new Follower(false) : undefined;
  }
  onlyOptions(option, ["allowFilesOnly"]);
  return new Follower(optionalFlag("allowFilesOnly", option.allowFilesOnly));
}

export class Follower<Event> {
  readonly #allowFilesOnly: boolean;
  /** The turn in which each conversation was last compared with its chat. */
  readonly #followed = new WeakMap<Conversation<Event>, string>();
  /** A rewind that comes late takes back the turn's own attachments too. This writes them again. */
  readonly #attachAgain = new WeakMap<Conversation<Event>, () => Promise<void>>();

  constructor(allowFilesOnly: boolean) {
    this.#allowFilesOnly = allowFilesOnly;
  }

  /**
   * For the start of a turn, before `attach` is called. If the daemon does not answer, the turn goes on, and
   * `beforeCode` tries again.
   */
  async atStart(
    conversationOf: () => Promise<Conversation<Event>>,
    event: Event,
    messages: readonly UIMessage[],
    attach: () => Promise<void>,
  ): Promise<void> {
    // Elsewhere there is no model to tell, and the messages need not be the whole chat.
    if (!taskContext.isInsideTask) return;
    try {
      const conversation = await conversationOf();
      this.#attachAgain.set(conversation, attach);
      const note = await this.#follow(conversation, event, messages);
      this.#attachAgain.delete(conversation);
      if (note) chat.inject([{ role: "user", content: `${wording.sdkRewindNote}\n${note}` }]);
    } catch (error) {
      if (!(error instanceof PlimsollError)) throw error;
    }
  }

  /** Returns a note that the model has not had, if the turn has not been compared yet. Any error is a refusal. */
  async beforeCode(conversation: Conversation<Event>, event: Event, messages: readonly UIMessage[]): Promise<string> {
    try {
      const note = await this.#follow(conversation, event, messages);
      const attach = this.#attachAgain.get(conversation);
      this.#attachAgain.delete(conversation);
      await attach?.();
      return note;
    } catch (cause) {
      if (!(cause instanceof PlimsollError) || cause.nothingRan) throw cause;
      throw new NotDispatchedError("environment", `the sandbox could not follow the chat: ${cause.problem}`, { cause });
    }
  }

  async #follow(conversation: Conversation<Event>, event: Event, messages: readonly UIMessage[]): Promise<string> {
    const label = await turnLabel(messages);
    // A turn that goes on after an approval has removed nothing.
    if (!label || messages.at(-1)?.role !== "user") return "";
    const { run, attempt } = taskContext.ctx ?? {};
    const turn = JSON.stringify([run?.id, attempt?.number, (event as { turn?: number }).turn, label]);
    if (this.#followed.get(conversation) === turn) return "";
    const note = await conversation.withSession(event, label, (use) => followChat(use, messages, this.#allowFilesOnly));
    this.#followed.set(conversation, turn);
    return note;
  }
}
