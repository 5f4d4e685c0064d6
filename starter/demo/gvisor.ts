// The demo on the gvisor provider, which needs `make gvisor`.

import { setTimeout as sleep } from "node:timers/promises";
import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { production, type Question } from "../test/support/chat.js";
import { Daemon } from "../test/support/daemon.js";
import { inChat } from "./chat.js";
import { showRefund } from "./refund.js";
import { check, heading, say } from "./transcript.js";

const total: Question = {
  text: "What did we sell in all?",
  files: { "sales.csv": "region,amount\nnorth,120\nsouth,340\nnorth,95\nwest,210\n" },
  language: "python",
  code: `import pandas as pd
sales = pd.read_csv("sales.csv")
int(sales.amount.sum())`,
};

const inRegion = (region: string): Question => ({
  text: `How much of that was in the ${region}?`,
  language: "python",
  code: `int(sales[sales.region == "${region}"].amount.sum())`,
});

const providerSettings = Object.entries(process.env).filter(([name]) => /^(SANDBOX_|PLIMSOLL_CACHE_DIR$)/.test(name));
const daemon = new Daemon({
  ...Object.fromEntries(providerSettings),
  // The default is an hour.
  PLIMSOLL_RELEASE_AFTER: "2s",
  PLIMSOLL_POOL_SIZE: "0",
  PLIMSOLL_LOG_LEVEL: "debug",
});

const timesAsleep = () => daemon.log.split("a session has gone to sleep").length - 1;

/** Waits until the daemon has logged, for the given time in all, that it put a session to sleep. */
async function awaitSleep(times: number): Promise<void> {
  const slept = () => timesAsleep() >= times;
  for (const deadline = Date.now() + 60_000; !slept() && Date.now() < deadline; ) await sleep(50);
  check(slept(), "the session is asleep: its checkpoint is stored, and its box is gone");
}

async function closeSessions(client: Plimsoll): Promise<void> {
  for (const { id } of await client.sessions()) await (await client.session(id)).close();
}

await daemon.start();
try {
  const client = new Plimsoll();
  console.log("The starter's agent on a real plimsolld (gvisor). The model is scripted, and no account is used.");

  await inChat({ taskContext: production }, async (ask) => {
    heading("1. A CSV becomes a data frame, at production's floor of `kernel`");
    const first = await ask(total);
    check(first.output?.value === "765" && first.output.isolation === "kernel", "pandas ran under gVisor");

    heading("2. The chat is idle, so its session goes to sleep");
    await awaitSleep(1);
    const [session] = await client.sessions({ user: "ann" });
    say("stored", `${((session?.storedBytes ?? 0) / 2 ** 20).toFixed(1)} MiB`);
    const second = await ask(inRegion("north"));
    check(second.output?.value === "215" && !second.output.freshInterpreter, "the frame `sales` survived sleep");

    heading("3. The daemon is killed and started again, and the chat goes on");
    await awaitSleep(2);
    await daemon.crashAndRestart();
    const third = await ask(inRegion("south"));
    check(third.output?.value === "340" && !third.output.freshInterpreter, "the frame `sales` survived SIGKILL");
  });
  await closeSessions(client);

  heading("4. Code calls the application's tools, and the daemon is killed while a refund waits for approval");
  const sleepsSoFar = timesAsleep();
  await showRefund("python", { taskContext: production }, async () => {
    await awaitSleep(sleepsSoFar + 1);
    await daemon.crashAndRestart();
  });
  await closeSessions(client);
} finally {
  await daemon.stop("SIGTERM");
}
