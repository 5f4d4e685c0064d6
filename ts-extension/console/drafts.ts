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
 * One session's drafts: the editor's, and then those that were set aside. Each tab has its own. Those of all
 * tabs are also kept for the whole browser, and a new tab starts with them.
 */
export class DraftStore {
  readonly #key: string;
  /** This tab's drafts as it last loaded or saved them. The browser's other drafts are not this tab's to delete. */
  #own: Draft[] = [];

  constructor(sessionId: string) {
    this.#key = prefix + sessionId;
    for (const key of keysOf("localStorage").filter((each) => each.startsWith(prefix))) {
      const { savedMs } = Object(load("localStorage", key));
      if (Date.now() - savedMs > keptMs) store("localStorage", key, undefined);
    }
  }

  load(): Draft[] {
    const saved = load("sessionStorage", tabKey);
    const tabs = draftsIn(saved);
    const isReload = Object(saved).key === this.#key;
    // What the tab had under another session comes along, because that session may have been closed.
    this.#own = isReload ? tabs : [...tabs, ...this.#sharedExcept(tabs)].filter(hasCode);
    return this.#own;
  }

  save(drafts: Draft[]): void {
    store("sessionStorage", tabKey, { key: this.#key, drafts });
    const shared = [...drafts.filter(hasCode), ...this.#sharedExcept([...this.#own, ...drafts])];
    store("localStorage", this.#key, shared.length > 0 ? { drafts: shared, savedMs: Date.now() } : undefined);
    this.#own = drafts;
  }

  /** Gives the browser's drafts, without those that have the same code as one of `known`. */
  #sharedExcept(known: Draft[]): Draft[] {
    return draftsIn(load("localStorage", this.#key)).filter(({ code }) => !known.some((each) => each.code === code));
  }
}
