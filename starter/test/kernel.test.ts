import "@trigger.dev/sdk/ai/test";

import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { signChat } from "../src/identity.js";
import { production, startChat } from "./support/chat.js";
import { Daemon } from "./support/daemon.js";
import { followLink, startStorage } from "./support/server.js";

// This needs an engine with gVisor and the sandbox image, which DOCKER_HOST must name.
const { DOCKER_HOST } = process.env;

let daemon: Daemon | undefined;

beforeAll(async () => {
  if (!DOCKER_HOST) return;
  daemon = new Daemon({
    DOCKER_HOST,
    SANDBOX_PROVIDER: "docker",
    SANDBOX_DOCKER_RUNTIME: "runsc",
    PLIMSOLL_POOL_SIZE: "0",
  });
  await daemon.start();
});
afterAll(() => daemon?.stop());

const underGvisor = (name: string, body: () => Promise<void>) =>
  test(name, { skip: !DOCKER_HOST, timeout: 300_000 }, body);

function startInProduction() {
  const client = new Plimsoll();
  const chatId = crypto.randomUUID();
  const { ask, model, close } = startChat({ chatId, clientData: signChat(chatId, "ann"), taskContext: production });
  onTestFinished(async () => {
    await close();
    // A session's box would otherwise outlive the daemon.
    for (const { id } of await client.sessions()) await (await client.session(id)).close();
  });
  return { ask, model, chatId };
}

underGvisor("in production, a CSV goes in and a chart comes out", async () => {
  const { ask, model } = startInProduction();
  const { output } = await ask({
    text: "Plot my sales",
    files: { "sales.csv": "month,sales\nJan,40\nFeb,2\n" },
    code: "import pandas as pd\ndf = pd.read_csv('sales.csv')\ndf.plot.bar(x='month')\nint(df.sales.sum())",
  });
  // The client returns no result whose receipt it could not verify.
  const recordSha256 = expect.stringMatching(/^[\da-f]{64}$/);
  expect(output).toMatchObject({ value: "42", isolation: "kernel", recordSha256, displays: [{ image: true }] });
  expect(JSON.stringify(model.doStreamCalls.at(-1)?.prompt)).toContain('"mediaType":"image/png"');
});

underGvisor("the model runs a shell command, reads a table, and restarts Python", async () => {
  const { ask } = startInProduction();
  const run = async (input: object) => (await ask({ text: "Go on", code: "", ...input })).output;
  expect(await run({ language: "shell", code: "printf 'v\\n%s\\n' {7..7} > t.csv" })).toMatchObject({
    files: [{ path: "t.csv" }],
  });
  const table = await run({ code: "import pandas as pd\ndisplay(pd.read_csv('t.csv'))" });
  expect(table).toMatchObject({ displayed: "   v\n0  7", displays: [{ mimeType: "text/html" }] });
  expect(table).not.toHaveProperty("notice");
  expect(await run({ code: "'pd' in globals()", restart: true })).toMatchObject({
    value: "False",
    freshInterpreter: true,
  });
});

underGvisor("a 60 MB export is summed, corrected and summed again, and the result is downloaded", async () => {
  const { ask, chatId } = startInProduction();
  const storage = await startStorage();
  const rows = 2_000_000;
  const code = `import pandas as pd
totals = pd.read_csv("$ATTACHMENT").groupby("region").amount.sum()
totals.to_csv("/mnt/data/totals.csv")
int(totals.sum())`;

  for (const amount of [10, 20]) {
    const lines = Array.from(
      { length: rows },
      (_, row) => `${1e9 + row},2026-01-31,${row % 2 ? "east" : "west"},${amount}\n`,
    );
    const csv = `id,day,region,amount\n${lines.join("")}`;
    expect(csv.length).toBeGreaterThan(60e6);
    const { output, answer } = await ask({
      text: "Sum it",
      parts: [storage.put("rev.csv", csv)],
      language: "python",
      code,
    });
    expect(output).toMatchObject({ value: String(rows * amount), isolation: "kernel" });
    const half = (rows / 2) * amount;
    const response = await followLink(chatId, answer, "ann");
    expect(await response.text()).toBe(`region,amount\neast,${half}\nwest,${half}\n`);
  }
});
