// The code tool, free of any agent framework. An adapter only gives it that framework's shape.

import { NotDispatchedError } from "../errors.js";
import { encodeKey } from "../key.js";
import type { SessionKey } from "../types.js";
import { userName } from "../validate.js";
import { Conversation } from "./conversation.js";
import { type Guide, toGuide } from "./guide.js";
import { type ToolOptions, type ToolSettings, toolSettings } from "./options.js";

/** A model's step waits for the guide, so a daemon that hangs must not hold it for long. */
const describeTimeoutMs = 5000;
/** A worker can outlive the daemon that it first asked. */
const guideFreshMs = 60_000;
/** One that is dropped costs only a rejoin. */
const conversationsKept = 1000;

export class CodeTool {
  readonly settings: ToolSettings;
  /** In the order of their last use. */
  readonly #conversations = new Map<string, Conversation>();
  #guide: { promise: Promise<Guide>; askedMs: number } | undefined;

  /** Checks the options, and has no other effect: a framework may build its tools long before it runs one. */
  constructor(options: ToolOptions, adapterOptions: readonly string[]) {
    this.settings = toolSettings(options, adapterOptions);
  }

  conversation(key: SessionKey, user?: string): Conversation {
    const name = JSON.stringify([encodeKey(key), userName(user)]);
    const conversation = this.#conversations.get(name) ?? new Conversation(this.settings, key.slice(), user);
    this.#conversations.delete(name);
    this.#conversations.set(name, conversation);
    const [oldest = ""] = this.#conversations.keys();
    if (this.#conversations.size > conversationsKept) this.#conversations.delete(oldest);
    return conversation;
  }

  /** Asks the daemon what it offers, and opens no session. If it fails to say so again, its last answer stands. */
  guide(): Promise<Guide> {
    const last = this.#guide;
    if (last && Date.now() - last.askedMs < guideFreshMs) return last.promise;
    const promise = this.#describe().catch((error) => {
      this.#guide = last;
      if (!last) throw error;
      return last.promise;
    });
    this.#guide = { promise, askedMs: Date.now() };
    return promise;
  }

  /** A conversation can go on without the daemon. If the model calls the tool, that call reports the cause. */
  guideIfAny(): Promise<Guide | undefined> {
    return this.guide().catch(() => undefined);
  }

  description(guide?: Guide): string {
    return [this.settings.description, guide?.text].filter(Boolean).join("\n\n");
  }

  async #describe(): Promise<Guide> {
    const signal = AbortSignal.timeout(describeTimeoutMs);
    const daemon = await this.settings.client.describe({ signal }).catch((cause) => {
      if (!signal.aborted) throw cause;
      throw new NotDispatchedError("environment", `the daemon did not describe itself in ${describeTimeoutMs} ms`, {
        cause,
      });
    });
    return toGuide(daemon, this.settings);
  }
}
