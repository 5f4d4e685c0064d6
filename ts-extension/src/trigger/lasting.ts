// Lists for the model what removed code has left behind. The note has the user's role, and the code chose these texts,
// so each is quoted.

import { fill } from "../fill.js";
import { andMore } from "../tool/and-more.js";
import { callLine } from "../tool/changes.js";
import { clip } from "../tool/clip.js";
import { hasSection } from "../tool/undone.js";
import { sourceChars } from "../tool/unseen.js";
import type { LastingCall, RunRecord, Session, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";

const cellsNamed = 5;
const callsNamed = 20;
const inputChars = 200;

/** Finds the latest lasting calls of some records, as a rewind's result would have listed them. */
export async function lastingSince(session: Session, records: readonly RunRecord[]) {
  const withCalls = records.filter((record) => hasSection(record, "result.calls", "result.pending", "request.resume"));
  const calls: StoredCall[] = [];
  for (const { sequence } of withCalls.slice(-callsNamed)) calls.push(await session.callAt(sequence));
  const lasting = calls.flatMap(({ result }, index): LastingCall[] => {
    const { sequence } = result.record;
    const answers = calls[index + 1]?.request.resume?.answers ?? [];
    const changing = result.calls.filter(({ sent, changes }) => sent && changes).map((api) => ({ sequence, api }));
    const tools = (result.pending ?? []).flatMap((call) => {
      const answer = answers.find(({ id }) => id === call.id);
      if (call.approval || (answer && "approved" in answer)) return [];
      return { sequence, tool: call.tool, input: call.input, answered: answer !== undefined };
    });
    return [...changing, ...tools];
  });
  return { lasting, unlisted: withCalls.length - calls.length };
}

export function sourceList(cells: readonly StoredCall[]): string {
  const sources = cells.map(({ request }) => JSON.stringify(clip(request.code ?? String(request.steps), sourceChars)));
  return andMore(sources.slice(0, cellsNamed), sources.length).join("; ");
}

export function lastingList(calls: readonly LastingCall[], unlisted: number): string {
  return andMore(calls.slice(-callsNamed).map(lastingLine), calls.length + unlisted).join("; ");
}

function lastingLine(call: LastingCall): string {
  const line = call.api ? callLine(call.api) : `${call.tool}(${clip(call.input, inputChars)})`;
  const quoted = `\`${line.replace(/[`\s]+/g, " ")}\``;
  return call.api || call.answered ? quoted : fill(wording.sdkLastingUnanswered, { call: quoted });
}
