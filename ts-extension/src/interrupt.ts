import { type Connection, never, protocol } from "./connection.js";
import { sleep } from "./wait.js";

const repeatMs = 50;
const patienceMs = 5000;

/**
 * Turns an abort into an Interrupt of a session's call, which then answers as usual. `hangUp` aborts if the answer is
 * too long in coming. Call `stop` when the call has ended.
 */
export function interruptOnAbort(
  connection: Connection,
  call: { sessionId: string; requestId: string },
  signal: AbortSignal | undefined,
): { hangUp: AbortSignal; stop(): void } {
  const over = new AbortController();
  let patience: ReturnType<typeof setTimeout> | undefined;

  async function interrupt() {
    patience = setTimeout(() => over.abort(), patienceMs);
    // An Interrupt can overtake its call, or be lost with the connection.
    while (!over.signal.aborted) {
      const found = await connection
        .ask((rpc, options) => rpc.interrupt({ protocol, ...call }, options), over.signal, never)
        .then(
          ({ answer }) => answer.found,
          () => false,
        );
      if (found) return;
      await sleep(repeatMs, over.signal);
    }
  }

  signal?.addEventListener("abort", interrupt, { once: true });
  return {
    hangUp: over.signal,
    stop() {
      signal?.removeEventListener("abort", interrupt);
      clearTimeout(patience);
      over.abort();
    },
  };
}
