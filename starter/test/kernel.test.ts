import "@trigger.dev/sdk/ai/test";

import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { expect, onTestFinished, test } from "vitest";
import { signChat } from "../src/identity.js";
import { production, startChat } from "./support/chat.js";
import { Daemon } from "./support/daemon.js";

// This needs an engine with gVisor and the sandbox image, which DOCKER_HOST must name.
const { DOCKER_HOST } = process.env;

test.skipIf(!DOCKER_HOST)("in production, a CSV goes in and a chart comes out", { timeout: 300_000 }, async () => {
  const daemon = new Daemon({
    DOCKER_HOST,
    SANDBOX_PROVIDER: "docker",
    SANDBOX_DOCKER_RUNTIME: "runsc",
    PLIMSOLL_POOL_SIZE: "0",
  });
  await daemon.start();
  const client = new Plimsoll();
  const chatId = crypto.randomUUID();
  const { ask, model, close } = startChat({ chatId, clientData: signChat(chatId, "ann"), taskContext: production });
  onTestFinished(async () => {
    await close();
    // A session's box would otherwise outlive the daemon.
    for (const { id } of await client.sessions()) await (await client.session(id)).close();
    await daemon.stop();
  });

  const { output } = await ask({
    text: "Plot my sales",
    files: { "sales.csv": "month,sales\nJan,40\nFeb,2\n" },
    language: "python",
    code: "import pandas as pd\ndf = pd.read_csv('sales.csv')\ndf.plot.bar(x='month')\nint(df.sales.sum())",
  });
  // The client returns no result whose receipt it could not verify.
  const recordSha256 = expect.stringMatching(/^[\da-f]{64}$/);
  expect(output).toMatchObject({ value: "42", isolation: "kernel", recordSha256, displays: [{ image: true }] });
  expect(JSON.stringify(model.doStreamCalls.at(-1)?.prompt)).toContain('"mediaType":"image/png"');
});
