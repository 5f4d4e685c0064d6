import { describe, expect, test } from "vitest";
import { Plimsoll } from "../../src/index.js";
import { inTurn, loseAnswer } from "../support/meddlers.js";
import { pixel, useRig } from "../support/rig.js";
import { adapters, cannotRun } from "./drivers.js";

const rig = useRig();
const text = (seen: unknown) => JSON.stringify(seen).replaceAll("\\", "");

for (const [name, driver] of Object.entries(adapters)) {
  describe.skipIf(cannotRun(name))(name, () => {
    const start = () => driver({ client: rig.client, minimumIsolation: "process" });

    test("a conversation keeps its state, and shares none with another", async () => {
      const turn = await start();
      await turn("first", "const secret = 6; require('fs').writeFileSync('note', '')");
      expect(text(await turn("first", "secret * 7"))).toMatch(/(?=.*"value":"42").*"freshInterpreter":false/);
      const other = await turn("second", "[typeof secret, require('fs').existsSync('note')].join()");
      expect(text(other)).toMatch(/(?=.*undefined,false).*"freshInterpreter":true/);
    });

    test("a figure reaches the model as an image, and not as text", async () => {
      const seen = await (await start())("figure", `display(Buffer.from("${pixel}", "base64"), "image/png")`);
      const parts: { type: string }[] = Array.isArray(seen) ? seen : (seen as { value: [] }).value;
      expect(parts.map((part) => [part.type, text(part).includes(pixel)])).toEqual([
        [expect.stringMatching(/text/), false],
        [expect.stringMatching(/image|file|media/), true],
      ]);
    });

    test("the default floor's refusal reaches the model", async () => {
      expect(text(await (await driver({ client: rig.client }))("refused", "1"))).toMatch(/Nothing ran: .*kernel/);
      expect(rig.methods()).not.toContain("Run");
    });

    test("without a conversation key nothing runs", async () => {
      const seen = await (await start())(undefined as never, "1").catch(String);
      expect(text(seen)).toMatch(/Nothing ran: .*key/);
      expect(rig.methods()).not.toContain("OpenSession");
    });
  });
}

describe("langchain's own handling", () => {
  test("does not invite a repeat of code that may have run", async () => {
    const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, reconnectMs: 0 });
    const turn = await adapters.langchain({ client, minimumIsolation: "process" });
    rig.proxy.meddle = inTurn(loseAnswer);
    const seen = await turn("lost", "1");
    expect(seen).toMatch(/may have run/);
    expect(seen).not.toMatch(/fix your mistakes/);
  });

  test("takes a null language as none, and marks a refusal as an error", async () => {
    const { executeCode } = await import("../../src/langchain.js");
    const tool = await executeCode({ client: rig.client, minimumIsolation: "process", key: "null" });
    const args = { code: "6 * 7", language: null };
    const call = { type: "tool_call" as const, id: "call_0", name: tool.name, args };
    expect(await tool.invoke(args)).toContain('"value":"42"');
    expect(await tool.invoke(call)).toMatchObject({ status: "success", artifact: { value: "42" } });
    const strict = await executeCode({ client: rig.client, key: "strict" });
    expect(await strict.invoke(call)).toMatchObject({
      status: "error",
      content: expect.stringMatching(/^Nothing ran/),
    });
  });
});
