// Makes a chat's session follow its history: it rewinds past the calls that were removed, and words what the model
// must know of that.

import type { UIMessage } from "ai";
import { MayHaveRunError, NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import { claimPause } from "../pause/raw.js";
import { rewind, storeVariables } from "../rewind.js";
import { callLine } from "../tool/changes.js";
import { clip } from "../tool/clip.js";
import type { SessionUse } from "../tool/conversation.js";
import { hasSection } from "../tool/undone.js";
import { filesSentence, sourceChars } from "../tool/unseen.js";
import type { EarlierState, LastingCall, RunRecord, RunResult, Session, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";
import { findRemoved, type Removed, runsCode } from "./removed.js";

const cellsNamed = 5;
const callsNamed = 20;
const inputChars = 200;

/** What came of an attempt to undo the removed calls. It covers the records after the sequence `after`. */
interface Undoing {
  after: number;
  sentences: string[];
  lasting: LastingCall[];
  /** How many lasting calls are not listed. */
  unlisted: number;
}

/** Returns a note for the model, which is empty if there is nothing that it would not expect. */
export async function followChat(
  use: SessionUse,
  messages: readonly UIMessage[],
  allowFilesOnly: boolean,
): Promise<string> {
  // This also waits for a cell that an earlier run left running, which the chain does not have yet.
  await storeVariables(use.session).catch(() => {});
  const records = await use.session.records();
  const removed = await findRemoved(use.session, records, messages);
  const { after, sentences, lasting, unlisted } = await undo(use, records, removed, allowFilesOnly);
  const earlierRewinds = removed.rewinds.map(({ result }) => result).filter(({ record }) => record.sequence <= after);
  const all = [...earlierRewinds.flatMap((result) => result.lasting ?? []), ...lasting];
  if (all.length > 0) sentences.push(fill(wording.sdkLasting, { calls: lastingList(all, unlisted) }));
  return sentences.join(" ");
}

async function undo(
  use: SessionUse,
  records: readonly RunRecord[],
  { calls, otherWrites }: Removed,
  allowFilesOnly: boolean,
): Promise<Undoing> {
  const nothing = { after: records.length, sentences: [], lasting: [], unlisted: 0 };
  if (calls.length === 0) return nothing;
  const cells = calls.filter(runsCode);
  // If the state before a removed attachment is not to be had, leaving that file in place does no harm.
  const targets = [...calls.slice(0, 1), ...cells.slice(0, 1)].map(({ result }) => result.record.sequence - 1);
  const rewound = await rewindToOne(use, targets, allowFilesOnly && cells.length > 0);
  if (rewound) {
    const { after, result, lasting } = rewound;
    const takenBack = otherWrites.filter((call) => call.result.record.sequence > after).flatMap(pathsOf);
    const sentences = [filesSentence(takenBack, wording.sdkRewindTookFiles)].filter(Boolean);
    if (!result.state.stateKept) sentences.unshift(wording.sdkRewoundFiles);
    else if (sentences.length > 0 || lasting.length > 0) sentences.unshift(wording.sdkRewound);
    return { after, sentences, lasting, unlisted: (result.lastingTotal ?? 0) - (result.lasting?.length ?? 0) };
  }
  const after = targets[1];
  if (after === undefined) return nothing;
  const found = await lastingSince(use.session, records.slice(after));
  use.unseen.toldOfPending(records.length);
  return { after, sentences: [fill(wording.sdkNotRewound, { code: sourceList(cells) })], ...found };
}

/** Rewinds to the first of the targets that is exact, or else may lose the variables. Undefined if none will do. */
async function rewindToOne({ session, report }: SessionUse, targets: number[], allowFilesOnly: boolean) {
  const { earlierStates = [], pause } = await session.info();
  const kept = targets.flatMap((target): EarlierState[] => earlierStates.filter(({ sequence }) => sequence === target));
  const state = kept.find(({ exact }) => exact) ?? (allowFilesOnly ? kept[0] : undefined);
  if (!state) return undefined;
  // Winning the claim proves that no worker has run the tools that a cell waits for, and that none will.
  const isUntouched = pause !== undefined && (await claimPause(session, pause.sequence));
  let result: RunResult;
  try {
    result = await rewind(session, { toSequence: state.sequence, allowFilesOnly });
  } catch (error) {
    // The state may have been dropped just now, or be one that this daemon cannot restore.
    if (error instanceof NotDispatchedError && ["state_not_found", "not_exact"].includes(error.code ?? ""))
      return undefined;
    throw error;
  }
  await report(result);
  if (result.outcome !== "ok") throw new MayHaveRunError(`the rewind was not made: ${result.error?.message}`);
  const neverRan = (call: LastingCall) => isUntouched && !call.api && call.sequence === pause?.sequence;
  return { after: state.sequence, result, lasting: (result.lasting ?? []).filter((call) => !neverRan(call)) };
}

/** Finds the latest lasting calls of some records, as a rewind's result would have listed them. */
async function lastingSince(session: Session, records: readonly RunRecord[]) {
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

function pathsOf({ request: { upload, files } }: StoredCall): string[] {
  return [...(upload ? [upload.path] : []), ...Object.keys(files)];
}

function sourceList(cells: readonly StoredCall[]): string {
  const sources = cells.map(({ request }) => JSON.stringify(clip(request.code ?? String(request.steps), sourceChars)));
  return withCount(sources.slice(0, cellsNamed), sources.length);
}

/** The note has the user's role, and the code chose these texts. So each is quoted. */
function lastingList(calls: readonly LastingCall[], unlisted: number): string {
  const lines = calls.map((call) => (call.api ? callLine(call.api) : `${call.tool}(${clip(call.input, inputChars)})`));
  const quoted = lines.slice(-callsNamed).map((line) => `\`${line.replace(/[`\s]+/g, " ")}\``);
  return withCount(quoted, calls.length + unlisted);
}

function withCount(named: string[], total: number): string {
  const more = total > named.length ? [fill(wording.andMore, { count: total - named.length })] : [];
  return [...named, ...more].join("; ");
}
