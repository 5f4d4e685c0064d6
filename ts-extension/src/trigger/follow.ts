// Makes a chat's session follow its history: it rewinds past the calls that were removed, and words what the model
// must know of that.

import type { UIMessage } from "ai";
import { MayHaveRunError, NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import { claimPause } from "../pause/raw.js";
import { rewind, storeVariables } from "../rewind.js";
import type { SessionUse } from "../tool/conversation.js";
import { filesSentence, writtenPaths } from "../tool/unseen.js";
import type { EarlierState, LastingCall, RunRecord, RunResult, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";
import { lastingList, lastingSince, sourceList } from "./lasting.js";
import { findRemoved, type Removed, runsCode } from "./removed.js";

/** What came of an attempt to undo the removed calls. It covers the records after the sequence `after`. */
interface Undoing {
  after: number;
  /** The result of the rewind, if one was made. */
  rewind?: RunResult;
  /** Set if removed code could not be undone. */
  hasFailed?: true;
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
  const undoing = await undo(use, records, removed, allowFilesOnly);
  const isNotUndone = ({ result }: StoredCall) => result.record.sequence <= undoing.after;
  const earlierRewinds = removed.rewinds.filter(isNotUndone).map(({ result }) => result);
  const doubtful = removed.doubtful.filter(isNotUndone);
  const [firstDoubtful] = doubtful;
  const ofDoubtful = await lastingSince(
    use.session,
    firstDoubtful ? records.slice(firstDoubtful.result.record.sequence - 1, undoing.after) : [],
  );
  const ofRewinds = earlierRewinds.flatMap((result) => result.lasting ?? []);
  const lasting = [...ofDoubtful.lasting, ...ofRewinds, ...undoing.lasting];

  const sentences = [...undoing.sentences];
  // The note of an earlier rewind has been taken out of the chat along with its turn, so its loss is told again.
  const rewinds = undoing.rewind ? [...earlierRewinds, undoing.rewind] : earlierRewinds;
  if (rewinds.some(({ outcome, state }) => outcome === "ok" && !state.stateKept) && !undoing.hasFailed) {
    sentences.unshift(wording.sdkRewoundFiles);
  } else if (undoing.rewind && doubtful.length === 0 && sentences.length + lasting.length > 0) {
    sentences.unshift(wording.sdkRewound);
  }
  if (doubtful.length > 0) sentences.push(fill(wording.sdkNotInHistory, { code: sourceList(doubtful) }));
  if (lasting.length > 0) {
    sentences.push(fill(wording.sdkLasting, { calls: lastingList(lasting, undoing.unlisted + ofDoubtful.unlisted) }));
  }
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
    const takenBack = otherWrites
      .filter((call) => call.result.record.sequence > after)
      .flatMap(({ request }) => writtenPaths(request));
    const sentences = [filesSentence(takenBack, wording.sdkRewindTookFiles)].filter(Boolean);
    const unlisted = (result.lastingTotal ?? 0) - (result.lasting?.length ?? 0);
    return { after, rewind: result, sentences, lasting, unlisted };
  }
  const after = targets[1];
  if (after === undefined) return nothing;
  const found = await lastingSince(use.session, records.slice(after));
  use.unseen.toldOfPending(records.length);
  return { after, hasFailed: true, sentences: [fill(wording.sdkNotRewound, { code: sourceList(cells) })], ...found };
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
