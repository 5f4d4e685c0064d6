// Keeps the code that has been written and not yet run, across a reload and the closing of its tab.

import type { Language } from "../src/index.js";
import { languageNames } from "./format.js";
import { keysOf, load, store } from "./storage.js";

export interface Draft {
  code: string;
  language: Language;
}

const tabKey = "plimsoll-drafts";
/** In the browser's storage, a session's ID follows this. */
const prefix = "plimsoll-drafts:";
/** How long drafts outlast the last tab that showed them. */
const keptMs = 7 * 24 * 3600_000;

export function isDraft(value: unknown): value is Draft {
  const { code, language }: { code?: unknown; language?: unknown } = Object(value);
  return typeof code === "string" && typeof language === "string" && Object.hasOwn(languageNames, language);
}

const hasCode = ({ code }: Draft) => code.trim() !== "";

function draftsIn(saved: unknown): Draft[] {
  const { drafts } = Object(saved);
  return Array.isArray(drafts) ? drafts.filter(isDraft) : [];
}

/**
 * One session's drafts: the editor's, and then those that were set aside. Each tab has its own. The latest are also
 * kept for the whole browser, and a new tab starts with those.
 */
export class DraftStore {
  readonly #key: string;
  /** Whether this tab had any code when it last saved. One with none leaves the browser's copy to the other tabs. */
  #hadCode = false;

  constructor(sessionId: string) {
    this.#key = prefix + sessionId;
    for (const key of keysOf("localStorage").filter((each) => each.startsWith(prefix))) {
      const { savedMs } = Object(load("localStorage", key));
      if (Date.now() - savedMs > keptMs) store("localStorage", key, undefined);
    }
  }

  load(): Draft[] {
    const tabs = load("sessionStorage", tabKey);
    if (Object(tabs).key === this.#key) return draftsIn(tabs);
    // What the tab had under another session comes along, because that session may have been closed.
    return [...draftsIn(tabs), ...draftsIn(load("localStorage", this.#key))].filter(hasCode);
  }

  save(drafts: Draft[]): void {
    const saved = { key: this.#key, drafts, savedMs: Date.now() };
    store("sessionStorage", tabKey, saved);
    const anyCode = drafts.some(hasCode);
    if (anyCode || this.#hadCode) store("localStorage", this.#key, anyCode ? saved : undefined);
    this.#hadCode = anyCode;
  }
}
