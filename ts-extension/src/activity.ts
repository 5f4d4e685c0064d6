// Seeing and stopping a session's calls, whichever client sent them.

import { remote } from "./session.js";
import type { Session, SessionActivity } from "./types.js";
import { onlyOptions, optionalSignal, wellFormed } from "./validate.js";

/**
 * Gives the length of the session's chain, and its calls that have no answer yet. It waits for no call and does not put
 * off the session's expiry, so a page can ask every second.
 */
export async function sessionActivity(
  session: Session,
  options: { signal?: AbortSignal | undefined } = {},
): Promise<SessionActivity> {
  return remote(session).activity(signalOf(options));
}

/**
 * Asks the daemon to stop the call with this request ID, and resolves with whether it has seen that call. Only the
 * call's result, from `session.call`, shows that it has stopped.
 */
export async function interrupt(
  session: Session,
  requestId: string,
  options: { signal?: AbortSignal | undefined } = {},
): Promise<boolean> {
  return remote(session).interrupt(wellFormed("requestId", requestId), signalOf(options));
}

function signalOf(options: { signal?: AbortSignal | undefined }): AbortSignal | undefined {
  onlyOptions(options, ["signal"]);
  optionalSignal(options.signal);
  return options.signal;
}
