import { expect, onTestFinished, test } from "vitest";
import { Plimsoll } from "../src/index.js";
import { startDaemon } from "./support/daemon.js";

// In CI a missing engine is a failure.
test.skipIf(!process.env.DOCKER_HOST && !process.env.CI)(
  "at the kernel tier, a CSV goes in, and a chart and a project's artifact come out",
  { timeout: 300_000 },
  async () => {
    const { url, token, stop } = await startDaemon({ SANDBOX_PROVIDER: "docker", SANDBOX_DOCKER_RUNTIME: "runsc" });
    onTestFinished(stop);
    const session = await new Plimsoll({ url, token }).openSession({ minimumIsolation: "kernel" });
    onTestFinished(() => session.close());

    const chart = await session.run({
      language: "python",
      files: { "sales.csv": "n\n1\n2\n" },
      timeoutMs: 120_000,
      code: "import pandas as pd\ndf = pd.read_csv('sales.csv')\ndf.plot();",
    });
    expect(chart).toMatchObject({ outcome: "ok", isolation: "kernel", displays: [{ mimeType: "image/png" }] });
    expect(new TextDecoder().decode(chart.displays[0]?.data.subarray(1, 4))).toBe("PNG");

    const project = await session.runProject({
      steps: ["tail -n 1 sales.csv > last", "false"],
      artifacts: ["last", "no"],
    });
    expect(project).toMatchObject({
      outcome: "error",
      steps: [{ exitCode: 0 }, { exitCode: 1 }],
      artifacts: [{ content: new TextEncoder().encode("2\n") }, { problem: expect.stringContaining("missing") }],
    });
    expect((await session.run({ language: "python", code: "int(df.n.sum())" })).value).toBe("3");
  },
);
