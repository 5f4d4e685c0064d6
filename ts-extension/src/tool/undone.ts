// Walks back through a session's calls, past those that a rewind has undone.

import type { RunRecord, StoredCall } from "../types.js";

/** A record's sections say what kind of call it is of, so that the others need not be fetched. */
export function hasSection(record: RunRecord | undefined, ...names: string[]): boolean {
  return record?.sections.some(({ name }) => names.includes(name)) ?? false;
}

/** The record whose state a call went on from. For a rewind that was made, that is the one that it went back to. */
export function sequenceBefore({ request, result }: StoredCall): number {
  const previous = result.record.sequence - 1;
  return request.rewind && result.outcome === "ok" ? Math.min(request.rewind.toSequence, previous) : previous;
}
