// The demo on the wasm provider, which needs nothing installed.

import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { production, type Question } from "../test/support/chat.js";
import { Daemon } from "../test/support/daemon.js";
import { inChat } from "./chat.js";
import { showRefund } from "./refund.js";
import { check, heading, say, short } from "./transcript.js";

const total: Question = {
  text: "What did we sell in all?",
  files: { "sales.csv": "region,amount\nnorth,120\nsouth,340\nnorth,95\nwest,210\n" },
  code: `import { readFileSync } from "node:fs";
const lines = readFileSync("sales.csv", "utf8").trim().split("\\n").slice(1);
const sales = lines.map((line) => line.split(",")).map(([region, n]) => ({ region, amount: Number(n) }));
sales.reduce((sum, { amount }) => sum + amount, 0)`,
};

const north: Question = {
  text: "How much of that was in the north?",
  code: `sales.filter(({ region }) => region === "north").reduce((sum, { amount }) => sum + amount, 0)`,
};

const daemon = new Daemon();
await daemon.start();
try {
  process.env.ANALYST_MIN_ISOLATION = "process";
  const client = new Plimsoll();
  console.log("The starter's agent on a real plimsolld (wasm). The model is scripted, and no account is used.");

  await inChat({}, async (ask) => {
    heading("1. A CSV goes into the chat's sandbox");
    const first = await ask(total);
    check(first.output?.value === "765", "the code read the attachment");

    heading("2. The daemon is killed and started again, and the chat goes on");
    await daemon.crashAndRestart();
    const second = await ask(north);
    check(second.output?.value === "215" && !second.output.freshInterpreter, "the variable `sales` survived SIGKILL");

    heading("3. Every call has a receipt, chained to the one before");
    const [found] = await client.sessions({ user: "ann" });
    const session = found && (await client.session(found.id));
    const records = (await session?.records()) ?? [];
    for (const { sequence, recordSha256, previousSha256 } of records) {
      const link = sequence > 1 ? ` follows ${short(previousSha256)}` : "";
      say(`#${sequence}`, short(recordSha256) + link);
    }
    const [, one, two] = records.map(({ recordSha256 }) => recordSha256);
    check(
      records.length === 3 && one === first.output.recordSha256 && two === second.output.recordSha256,
      "the verified chain holds the upload and the two results that the model got",
    );
  });

  heading("4. Code calls the application's tools, and the daemon is killed while a refund waits for approval");
  await showRefund("javascript", {}, () => daemon.crashAndRestart());

  await inChat({ taskContext: production }, async (ask) => {
    heading("5. In production the floor is `kernel`, and this daemon offers only `process`");
    const { output, error = "" } = await ask({ text: "What is 6 times 7?", code: "6 * 7" });
    const sessions = await client.sessions();
    const refused = !output && /^Nothing ran: .*kernel/.test(error);
    // The two sessions are those of the earlier chats.
    check(refused && sessions.length === 2, "nothing ran below the floor");
  });
} finally {
  await daemon.stop();
}
