// The code tool, free of any agent framework. An adapter only gives it that framework's shape.

import { NotDispatchedError } from "../errors.js";
import { encodeKey } from "../key.js";
import type { Description, Language, SessionKey } from "../types.js";
import { userName } from "../validate.js";
import { Conversation } from "./conversation.js";
import { type Guide, toGuide } from "./guide.js";
import { allLanguages, inputSchema } from "./input.js";
import { type AnyToolOptions, type ToolSettings, toolSettings } from "./options.js";

/** This is short because a model's step waits for the guide, even if the daemon hangs. */
const describeTimeoutMs = 5000;
/** The tool asks again after this long, because the daemon may be restarted with other settings. */
const guideLifetimeMs = 60_000;
/** A conversation that is dropped from memory rejoins its session at its next call. */
const conversationsKept = 1000;

/** Holds one tool's settings, its conversations, and what the daemon last said of itself. */
export class CodeTool<Context> {
  readonly settings: ToolSettings<Context>;
  /** Least recently used first. */
  readonly #conversations = new Map<string, Conversation<Context>>();
  #daemon: { promise: Promise<Description>; askedMs: number } | undefined;

  /** Checks the options, and has no other effect: a framework may build its tools long before it runs one. */
  constructor(options: AnyToolOptions<Context>, adapterOptions: readonly string[]) {
    this.settings = toolSettings(options, adapterOptions);
  }

  /** Returns the conversation for a key and user. It opens no session. */
  conversation(key: SessionKey, user?: string): Conversation<Context> {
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
   * Asks the daemon what it offers, and opens no session. If the daemon does not answer, its last answer is used. It
   * rejects only if there has never been one.
   *
   * Where the tool's grants depend on the user, `usersGrants` says which to describe. Without it, the guide has all
   * that a session could have.
   */
  async guide(usersGrants?: readonly string[]): Promise<Guide> {
    const daemon = await this.#describeLately();
    const { access, timeoutMs } = this.settings;
    const usable = daemon.grants.filter(({ allowInSessions }) => allowInSessions).map(({ name }) => name);
    const grants = access.fixedGrants ?? usable.filter((name) => usersGrants?.includes(name) ?? true);
    return toGuide(daemon, { grants, timeoutMs });
  }

  /**
   * Like `guide`, but never rejects, so that a chat can go on without the daemon. A call of the tool reports the cause.
   */
  guideIfAny(usersGrants?: readonly string[]): Promise<Guide | undefined> {
    return this.guide(usersGrants).catch(() => undefined);
  }

  /** Whether any of these grants has a route that needs approval. False if the daemon has not said. */
  async needsApprovals(grants: readonly string[]): Promise<boolean> {
    const daemon = grants.length > 0 ? await this.#describeLately().catch(() => undefined) : undefined;
    return daemon?.grants.some(({ name, approvals }) => approvals && grants.includes(name)) ?? false;
  }

  /** `more` has paragraphs for the end. */
  description(guide?: Guide, ...more: string[]): string {
    return [this.settings.description, guide?.text, ...more].filter(Boolean).join("\n\n");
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

  #describeLately(): Promise<Description> {
    const last = this.#daemon;
    if (last && Date.now() - last.askedMs < guideLifetimeMs) return last.promise;
    const promise = this.#describe().catch((error) => {
      this.#daemon = last;
      if (!last) throw error;
      return last.promise;
    });
    this.#daemon = { promise, askedMs: Date.now() };
    return promise;
  }

  async #describe(): Promise<Description> {
    const signal = AbortSignal.timeout(describeTimeoutMs);
    const daemon = await this.settings.client.describe({ signal }).catch((cause) => {
      if (!signal.aborted) throw cause;
      throw new NotDispatchedError("environment", `the daemon did not describe itself in ${describeTimeoutMs} ms`, {
        cause,
      });
    });
    // This throws if the tool cannot work there. Such an answer is not kept, so the next step asks again.
    toGuide(daemon, { grants: this.settings.access.fixedGrants ?? [], timeoutMs: undefined });
    return daemon;
  }
}
