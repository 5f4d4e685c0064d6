import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { task } from "@trigger.dev/sdk";
import { floor } from "../floor.js";

/** Proves, with no AI model, that the daemon can be reached, meets the floor and keeps one interpreter for two cells. */
export const checkSandbox = task({
  id: "check-sandbox",
  retry: { maxAttempts: 1 },
  async run() {
    const session = await new Plimsoll().openSession({ minimumIsolation: floor() });
    try {
      // The first cell keeps a random value in a closure, which no file could carry. The second cell can print that
      // value only if it runs in the same interpreter.
      const nonce = crypto.randomUUID();
      const first = await session.run({ code: `const recall = ((kept) => () => kept)("${nonce}")` });
      const second = await session.run({ code: "console.log(recall())" });
      if (second.stdout.trim() !== nonce || second.state.freshInterpreter) {
        const cause = first.error?.message ?? second.error?.message ?? second.outcome;
        throw new Error(`The two cells did not share an interpreter: ${cause}`);
      }
      const records = await session.records();
      const receipts = records.map(({ recordSha256 }) => recordSha256);
      return { sharedInterpreter: true, isolation: second.isolation, receipts };
    } finally {
      await session.close();
    }
  },
});
