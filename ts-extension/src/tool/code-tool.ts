// The code tool, free of any agent framework. An adapter only gives it that framework's shape.

import { NotDispatchedError } from "../errors.js";
import { encodeKey } from "../key.js";
import type { Language, SessionKey } from "../types.js";
import { userName } from "../validate.js";
import { Conversation } from "./conversation.js";
import { type Guide, toGuide } from "./guide.js";
import { allLanguages, inputSchema } from "./input.js";
import { type ToolOptions, type ToolSettings, toolSettings } from "./options.js";

/** This is short because a model's step waits for the guide, even if the daemon hangs. */
const describeTimeoutMs = 5000;
/** The tool asks again after this long, because the daemon may be restarted with other settings. */
const guideLifetimeMs = 60_000;
/** A conversation that is dropped from memory rejoins its session at its next call. */
const conversationsKept = 1000;

/** Holds one tool's settings, its conversations, and what the daemon last said of itself. */
export class CodeTool {
  readonly settings: ToolSettings;
  /** Least recently used first. */
  readonly #conversations = new Map<string, Conversation>();
  #guide: { promise: Promise<Guide>; askedMs: number } | undefined;

  /** Checks the options, and has no other effect: a framework may build its tools long before it runs one. */
  constructor(options: ToolOptions, adapterOptions: readonly string[]) {
    this.settings = toolSettings(options, adapterOptions);
  }

  /** Returns the conversation for a key and user. It opens no session. */
  conversation(key: SessionKey, user?: string): Conversation {
    const name = JSON.stringify([encodeKey(key), userName(user)]);
    const conversation = this.#conversations.get(name) ?? new Conversation(this, key.slice(), user);
    // A Map keeps the order of insertion, so this moves the conversation to the end.
    this.#conversations.delete(name);
    this.#conversations.set(name, conversation);
    const [oldest = ""] = this.#conversations.keys();
    if (this.#conversations.size > conversationsKept) this.#conversations.delete(oldest);
    return conversation;
  }

  /**
   * Asks the daemon what it offers, and opens no session. If the daemon does not answer, the last guide is used. It
   * rejects only if there has never been one.
   */
  guide(): Promise<Guide> {
    const last = this.#guide;
    if (last && Date.now() - last.askedMs < guideLifetimeMs) return last.promise;
    const promise = this.#describe().catch((error) => {
      this.#guide = last;
      if (!last) throw error;
      return last.promise;
    });
    this.#guide = { promise, askedMs: Date.now() };
    return promise;
  }

  /**
   * Like `guide`, but never rejects, so that a chat can go on without the daemon. A call of the tool reports the cause.
   */
  guideIfAny(): Promise<Guide | undefined> {
    return this.guide().catch(() => undefined);
  }

  description(guide?: Guide): string {
    return [this.settings.description, guide?.text].filter(Boolean).join("\n\n");
  }

  /** The input's JSON Schema. `text` is added to the description of its code. */
  schema(guide?: Guide, text?: string) {
    const { offered = allLanguages, restart = true } = guide ?? {};
    return inputSchema({ offered, restart, defaultLanguage: this.#defaultOf(guide) }, text);
  }

  /** The language of code for which the model names none. It asks the daemon only if there is a choice. */
  async defaultLanguage(): Promise<Language> {
    const hasChoice = this.settings.defaultLanguages.length > 1;
    return this.#defaultOf(hasChoice ? await this.guideIfAny() : undefined);
  }

  #defaultOf(guide: Guide | undefined): Language {
    const wanted = this.settings.defaultLanguages;
    return wanted.find((language) => guide?.offered.includes(language)) ?? wanted[0];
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
