// The session's own list of the attachments that it has had. Each line of it is JSON.

import { newDecoder } from "../text.js";

/** What became of one attachment. It has no `name` if it was refused for good. */
export interface ListEntry {
  messageId: string;
  /** Its place among the files of its message. */
  index: number;
  urlSha256: string;
  name?: string;
}

export class AttachedList {
  readonly #entries: ListEntry[] = [];
  /** The first release wrote only the ID of each message whose files it had all written. */
  readonly #wholeMessages = new Set<string>();

  /** The model's code can change the file, so a line that is not an entry is dropped. */
  constructor(content?: Uint8Array) {
    for (const line of newDecoder().decode(content).split("\n")) {
      const value = parseOrUndefined(line);
      if (typeof value === "string") this.#wholeMessages.add(value);
      else if (isEntry(value)) this.#entries.push(value);
    }
  }

  hasWholeMessage(messageId: string): boolean {
    return this.#wholeMessages.has(messageId);
  }

  /** Returns the latest entry. An edited message can have had several files in one place. */
  find(messageId: string, index: number): ListEntry | undefined {
    return this.#entries.filter((entry) => entry.messageId === messageId && entry.index === index).at(-1);
  }

  names(): string[] {
    return this.#entries.flatMap(({ name }) => name ?? []);
  }

  /** Gives `save` the file's content with one more entry, and keeps that entry if it succeeds. */
  async add(entry: ListEntry, save: (content: string) => Promise<void>): Promise<void> {
    const lines = [...this.#wholeMessages, ...this.#entries, entry].map((value) => JSON.stringify(value));
    await save(lines.join("\n"));
    this.#entries.push(entry);
  }
}

function parseOrUndefined(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

function isEntry(value: unknown): value is ListEntry {
  const { messageId, index, urlSha256, name = "" }: Partial<Record<keyof ListEntry, unknown>> = value ?? {};
  return Number.isSafeInteger(index) && [messageId, urlSha256, name].every((text) => typeof text === "string");
}
