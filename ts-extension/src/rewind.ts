// Taking a session back to an earlier state, or copying one.

import { rewindRequest } from "./request.js";
import { remote } from "./session.js";
import type { EarlierState, RewindOptions, RunResult, Session, SessionKey } from "./types.js";

/**
 * Puts the variables and files back to how an earlier record left them, as a call that joins the chain. It ends any
 * paused cell. `info().earlierStates` lists what it can go back to, and the result's `lasting` what it could not undo.
 */
export async function rewind(session: Session, options: RewindOptions): Promise<RunResult> {
  return remote(session).sendChange(rewindRequest(options), options.signal);
}

/** Like `session.fork`, for the state that an earlier record left. It checks that the copy comes from that record. */
export async function forkAt(session: Session, sequence: number, key?: SessionKey): Promise<Session> {
  return remote(session).forkAt(sequence, key);
}

/**
 * Has the daemon take the session's checkpoint now, if it is due one, so that a later rewind to the present state can
 * be exact. It gives that state. Only a provider with checkpoints has anything to do.
 */
export async function storeVariables(session: Session): Promise<EarlierState> {
  return remote(session).storeVariables();
}
