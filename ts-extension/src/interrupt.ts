import { type Connection, neverRetry, protocol } from "./connection.js";
import { NotDispatchedError } from "./errors.js";
import { sleep } from "./sleep.js";

/** An Interrupt is repeated after the first time if it did not find its call, and after the second if it failed. */
const repeatMs = 50;
const retryMs = 500;
/** How long an interrupted call has to answer before the client hangs up. */
const answerWaitMs = 5000;

interface SessionCall {
  sessionId: string;
  requestId: string;
}

/** Resolves with whether the daemon has seen the call. */
export async function sendInterrupt(
  connection: Connection,
  call: SessionCall,
  signal: AbortSignal | undefined,
  shouldRetry?: (error: unknown) => boolean,
): Promise<boolean> {
  const request = { protocol, ...call };
  const sent = await connection.sendWithoutCode((rpc, options) => rpc.interrupt(request, options), signal, shouldRetry);
  return sent.answer.found;
}

/**
 * Turns an abort into an Interrupt of a session's call, which then answers as usual. `hangUp` aborts if the answer is
 * too long in coming, and `whyNotStopped` then says what came of the Interrupt. Call `stop` when the call has ended.
 */
export function interruptOnAbort(
  connection: Connection,
  call: SessionCall,
  signal: AbortSignal | undefined,
): { hangUp: AbortSignal; whyNotStopped(): string; stop(): void } {
  const ended = new AbortController();
  let hangUpTimer: ReturnType<typeof setTimeout> | undefined;
  let problem = "the request to stop it got no answer";

  async function interrupt() {
    hangUpTimer = setTimeout(() => ended.abort(), answerWaitMs);
    // An Interrupt can overtake its call, or be lost with the connection, so it is repeated until it finds the call.
    while (!ended.signal.aborted) {
      try {
        const found = await sendInterrupt(connection, call, ended.signal, neverRetry);
        problem = found
          ? "the daemon took the request to stop it, but no result came"
          : "the daemon did not find the call to stop";
        if (found) return;
        await sleep(repeatMs, ended.signal);
      } catch (error) {
        // If this client cut the attempt short, the one before says more.
        if (ended.signal.aborted) return;
        problem = "the request to stop it failed";
        if (error instanceof NotDispatchedError) problem += `: ${error.problem}`;
        // Even a refusal is worth another attempt, because the application may renew its token meanwhile.
        await sleep(retryMs, ended.signal);
      }
    }
  }

  signal?.addEventListener("abort", interrupt, { once: true });
  return {
    hangUp: ended.signal,
    whyNotStopped: () => problem,
    stop() {
      signal?.removeEventListener("abort", interrupt);
      clearTimeout(hangUpTimer);
      ended.abort();
    },
  };
}
