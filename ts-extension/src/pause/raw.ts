// Pausing and resuming a cell, one request at a time. `runWithTools` does the whole exchange.

import { pausableRequest, resumeRequest } from "../request.js";
import { remote } from "../session.js";
import type { RunResult, Session } from "../types.js";
import type { PausableOptions, PausedResult, ResumeOptions } from "./types.js";

export function isPaused(result: RunResult): result is PausedResult {
  return String(result.outcome) === "paused" && result.pending !== undefined;
}

/** Runs a cell that may pause. Until it is resumed or cancelled, the session refuses other code. */
export async function runPausable(session: Session, options: PausableOptions): Promise<RunResult> {
  return remote(session).sendCode(pausableRequest(options), options);
}

/** Goes on with a paused cell, under its own grants and what is left of its time limit. It may pause again. */
export async function resume(session: Session, options: ResumeOptions): Promise<RunResult> {
  return remote(session).sendResume(resumeRequest(options), options);
}

/**
 * Stores that this process is about to run the tools that the cell, paused at this record, waits for. It gives false if
 * someone has claimed that before, and so may have run them.
 */
export async function claimPause(session: Session, sequence: number): Promise<boolean> {
  return remote(session).claimPause(sequence);
}
