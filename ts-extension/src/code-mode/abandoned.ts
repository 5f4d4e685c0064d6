// Finds what a stored, paused cell has done, and ends one that nobody is going to answer.

import { NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import { claimPause, isPaused, resume } from "../pause/raw.js";
import type { Pause, PausedResult, PendingCall } from "../pause/types.js";
import { effectOfResume } from "../tool/unseen.js";
import type { RunResult, Session, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";
import { callList, type PauseName } from "./approvals.js";

/** Each costs a request to the daemon. */
const callsFetched = 20;

/** Undefined unless the session's chain has that very record, and it is a pause. */
export async function findPause(session: Session, name: PauseName): Promise<PausedResult | undefined> {
  const call = await session.callAt(name.sequence).catch((error) => {
    if (!(error instanceof NotDispatchedError) || error.code !== "call_not_found") throw error;
  });
  return call?.result.record.recordSha256 === name.recordSha256 && isPaused(call.result) ? call.result : undefined;
}

/** The latest stored calls of a paused cell, oldest first. The last is the pause. */
export async function callsOf(session: Session, { firstSequence, sequence }: Pause): Promise<StoredCall[]> {
  const calls: StoredCall[] = [];
  for (let next = Math.max(firstSequence, sequence - callsFetched + 1); next <= sequence; next++) {
    const call = await session.callAt(next);
    // Files can be written while a cell is paused.
    if (call.result.pending) calls.push(call);
  }
  return calls;
}

/** The pending calls that have been answered, other than by a denial. */
export function answered(calls: readonly StoredCall[]): PendingCall[] {
  const answers = calls.flatMap(({ request }) => request.resume?.answers ?? []);
  const ids = new Set(answers.filter((answer) => !("approved" in answer) || answer.approved).map(({ id }) => id));
  return calls.flatMap(({ result }) => result.pending ?? []).filter(({ id }) => ids.has(id));
}

/**
 * Cancels a cell so that new code can run, and returns what to tell the model. If the cell made calls that the model has
 * not heard of, it throws a refusal that names them: the new code is probably the same code, and would repeat them.
 * `lastSeen` is the sequence of the model's latest result.
 */
export async function cancelAbandoned(
  session: Session,
  pause: Pause,
  { lastSeen, onResult }: { lastSeen: number; onResult(result: RunResult): Promise<void> },
): Promise<{ sequence: number; notice: string }> {
  const calls = await callsOf(session, pause);
  const pending = calls.at(-1)?.result.pending ?? [];
  // Winning the claim proves that no worker has run these tools, and that none will.
  const isUntouched = await claimPause(session, pause.sequence);
  const cancelled = await resume(session, { sequence: pause.sequence, cancel: true });
  await onResult(cancelled);

  const effect = effectOfResume(cancelled.state);
  const unheardOf = lastSeen < pause.sequence ? answered(calls) : [];
  if (!isUntouched) unheardOf.push(...pending);
  if (unheardOf.length === 0) {
    return {
      sequence: cancelled.record.sequence,
      notice: fill(wording.sdkMovedOn, { calls: callList(pending), effect }),
    };
  }
  throw new NotDispatchedError("request", fill(wording.sdkCutOff, { calls: callList(unheardOf), effect }), {
    code: "cell_cut_off",
  });
}
