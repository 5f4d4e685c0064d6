import { type Connection, neverRetry, protocol } from "./connection.js";
import { sleep } from "./sleep.js";

const repeatMs = 50;
/** How long an interrupted call has to answer before the client hangs up. */
const answerWaitMs = 5000;

/**
 * Turns an abort into an Interrupt of a session's call, which then answers as usual. `hangUp` aborts if the answer is
 * too long in coming. Call `stop` when the call has ended.
 */
export function interruptOnAbort(
  connection: Connection,
  call: { sessionId: string; requestId: string },
  signal: AbortSignal | undefined,
): { hangUp: AbortSignal; stop(): void } {
  const ended = new AbortController();
  let hangUpTimer: ReturnType<typeof setTimeout> | undefined;

  async function interrupt() {
    hangUpTimer = setTimeout(() => ended.abort(), answerWaitMs);
    // An Interrupt can overtake its call, or be lost with the connection, so it is repeated until it finds the call.
    while (!ended.signal.aborted) {
      const found = await connection
        .sendWithoutCode((rpc, options) => rpc.interrupt({ protocol, ...call }, options), ended.signal, neverRetry)
        .then(
          ({ answer }) => answer.found,
          () => false,
        );
      if (found) return;
      await sleep(repeatMs, ended.signal);
    }
  }

  signal?.addEventListener("abort", interrupt, { once: true });
  return {
    hangUp: ended.signal,
    stop() {
      signal?.removeEventListener("abort", interrupt);
      clearTimeout(hangUpTimer);
      ended.abort();
    },
  };
}
