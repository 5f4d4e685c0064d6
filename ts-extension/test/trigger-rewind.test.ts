import { tool, type UIMessage } from "ai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { GetCallResponseSchema } from "../src/gen/plimsoll/v1/session_pb.js";
import { rewind } from "../src/index.js";
import { type ChatSandboxToolsOptions, chatSandbox } from "../src/trigger.js";
import { useApiRig } from "./support/api.js";
import { startChat, userMessage } from "./support/chat.js";
import { hasGVisor } from "./support/gvisor.js";
import { editAnswer, on } from "./support/meddlers.js";
import type { Rig } from "./support/rig.js";

type Run = ReturnType<typeof startChat>;

/** A chat, of which the function starts each run as a new process would. */
function newChat(rig: Rig, options: Partial<ChatSandboxToolsOptions>, agent?: Parameters<typeof startChat>[2]) {
  const event = { chatId: crypto.randomUUID() };
  let last: Run | undefined;
  onTestFinished(async () => {
    for (const { id } of await rig.direct.sessions()) await (await rig.direct.session(id)).close();
  });
  return async (more: Partial<ChatSandboxToolsOptions> = {}) => {
    await last?.close();
    const earlier = last && { continuation: true, snapshot: last.harness.getSnapshot() };
    last = startChat({ client: rig.client, rewind: true, ...options, ...more }, { ...event, ...earlier }, agent);
    return last;
  };
}

/** The note about the sandbox that the model had in the first step of the latest turn, before it wrote any code. */
function noteIn({ model }: Run): string | undefined {
  const firstStep = model.doStreamCalls.filter(({ prompt }) => prompt.at(-1)?.role === "user").at(-1);
  const lastAnswer = firstStep?.prompt.map(({ role }) => role).lastIndexOf("assistant") ?? -1;
  const texts = firstStep?.prompt.slice(lastAnswer + 1).map(({ content }) => JSON.stringify(content));
  return texts?.find((text) => text.includes("about the sandbox"));
}

/** The value of a turn's only result, which must have nothing to tell. */
async function quietValue(turn: ReturnType<Run["call"]>): Promise<string | undefined> {
  const { outputs, errors } = await turn;
  expect([errors, outputs.map(({ notice }) => notice)]).toEqual([[], [undefined]]);
  return outputs[0]?.value?.replace(/\[ | \]/g, (bracket) => bracket.trim());
}

const csv = (filename: string, url: string) => ({ type: "file" as const, mediaType: "text/csv", filename, url });
const textMessage = (role: UIMessage["role"], text: string): UIMessage => ({
  id: crypto.randomUUID(),
  role,
  parts: [{ type: "text", text }],
});

function shop() {
  const refunds = vi.fn(({ id }: { id: number }) => id);
  const tools = {
    notify: tool({ inputSchema: z.object({ id: z.number() }), execute: () => true }),
    refund: tool({ inputSchema: z.object({ id: z.number() }), needsApproval: true, execute: refunds }),
  };
  return { tools, refunds };
}

const javascript = {
  provider: "wasm",
  language: "javascript",
  load: "let prices = [100, 200]",
  double: "prices = prices.map(p => p * 2); require('fs').appendFileSync('log', 'x'); prices",
  files:
    "require('fs').readdirSync('.').sort().map((name) => name + require('fs').readFileSync(name).length).slice(1).join(' ')",
  logged: "require('fs').existsSync('log') ? require('fs').readFileSync('log').length : 0",
  refund: "prices = []; await tools.notify({ id: 1 }); await host.post('/orders/7', {}); await tools.refund({ id: 2 })",
} as const;

const python = {
  provider: "gvisor",
  language: "python",
  load: "import os\nprices = [100, 200]",
  double: "prices = [p * 2 for p in prices]\nwith open('log', 'a') as log: log.write('x')\nprices",
  files: "' '.join(name + str(os.path.getsize(name)) for name in sorted(os.listdir())[1:])",
  logged: "os.path.getsize('log') if os.path.exists('log') else 0",
  refund: "prices = []\ntools.notify(id=1)\nhost.post('/orders/7', {})\ntools.refund(id=2)",
} as const;

for (const { provider, language, ...code } of [javascript, python]) {
  describe.skipIf(provider === "gvisor" && !hasGVisor)(provider, { timeout: 180_000 }, () => {
    const { rig, received } = useApiRig({ SANDBOX_PROVIDER: provider, PLIMSOLL_POOL_SIZE: "0" });
    const chatWith = (options: Partial<ChatSandboxToolsOptions> = {}) =>
      newChat(rig, { defaultLanguage: language, ...options });

    test("regenerating the doubling turn doubles once, however often", async () => {
      const run = await chatWith()();
      await run.call(code.load);
      expect(await quietValue(run.call(code.double))).toBe("[200, 400]");
      for (let times = 0; times < 3; times++) expect(await quietValue(run.regenerate(code.double))).toBe("[200, 400]");
      expect([await quietValue(run.call(code.logged)), noteIn(run)]).toEqual(["1", undefined]);
    });

    test("an edit three turns back, in a new run and after a restart of the daemon", async () => {
      const start = chatWith();
      const first = await start();
      await first.call(code.load);
      for (let turns = 0; turns < 4; turns++) await first.call(code.double);
      await first.changeHistory((messages) => messages.slice(0, -6));
      await rig.daemon.restart("SIGTERM");
      const second = await start();
      expect(await quietValue(second.call("prices"))).toBe("[200, 400]");
      expect(await quietValue(second.call(code.logged))).toBe("1");
    });

    test("an undo holds though the next turn runs no code, and the run after it is told nothing", async () => {
      const start = chatWith();
      const first = await start();
      await first.call(code.load);
      await first.call(code.double);
      await first.changeHistory((messages) => messages.slice(0, -2));
      await first.send(userMessage());
      expect(await quietValue((await start()).call("prices"))).toBe("[100, 200]");
    });

    test("a compacted history undoes nothing, and can still be regenerated", async () => {
      const run = await chatWith()();
      await run.call(code.load);
      await run.call(code.double);
      await run.changeHistory(() => [textMessage("assistant", "The prices were loaded and doubled.")]);
      const [{ value = "" } = {}] = (await run.call(code.double)).outputs;
      expect(value).toMatch(/400, 800/);
      expect((await run.regenerate(code.double)).outputs).toMatchObject([{ value }]);
    });

    test("a paused cell is taken back, and the model first hears of what it cannot undo", async () => {
      const { tools, refunds } = shop();
      const start = chatWith({ tools, grants: ["crm"] });
      const first = await start();
      await first.call(code.load);
      expect((await first.call(code.refund)).asked).toHaveLength(1);

      const second = await start();
      expect(await quietValue(second.regenerate("prices"))).toBe("[100, 200]");
      expect(noteIn(second)).toMatch(/as they were before.*`notify\(\{.*1\}\)`; `crm: POST \/orders\/7 -> 201`\. /);
      // A second answer must not repeat those calls either.
      await second.regenerate("prices");
      expect(noteIn(second)).toMatch(
        /POST \/orders\/7 -> 201`; `refund.*`, which the code asked for and got no answer to/,
      );
      expect([refunds.mock.calls, received]).toEqual([[], ["POST /orders/7 {}"]]);
    });

    test("the turn that moved on from a paused cell can be regenerated", async () => {
      const run = await chatWith({ tools: shop().tools, grants: ["crm"] })();
      await run.call(code.load);
      await run.call(code.refund.replace("prices = []", "prices = [1]"));
      expect((await run.call(code.double)).outputs).toMatchObject([{ value: expect.stringMatching(/\[ ?2 ?\]/) }]);
      expect((await run.regenerate(code.double)).outputs).toMatchObject([
        { value: expect.stringMatching(/\[ ?2 ?\]/) },
      ]);
    });

    test("an attachment stays for as long as its message", async () => {
      const run = await chatWith()();
      await run.send(userMessage(csv("a.csv", "data:,1")), [{ code: code.load }]);
      await run.send(userMessage(csv("b.csv", "data:,22")), [{ code: code.double }]);
      const writes = () => rig.proxy.calls.filter(({ method }) => method.startsWith("Run")).length;
      const before = writes();
      expect((await run.regenerate(code.files)).outputs).toMatchObject([{ value: "'a.csv1 b.csv2'" }]);
      expect(writes() - before).toBe(2); // The rewind and the cell.

      await run.changeHistory((messages) => messages.slice(0, -2));
      const { outputs } = await run.send(userMessage(csv("b.csv", "data:,333")), [{ code: code.files }]);
      expect(outputs).toMatchObject([{ value: "'a.csv1 b.csv3'", freshInterpreter: false }]);
    });
  });
}

describe("on any provider", () => {
  const code = javascript;
  const { rig } = useApiRig({ PLIMSOLL_EARLIER_STATES: "3" });

  test("without the option, the prices are doubled again", async () => {
    const run = await newChat(rig, { rewind: false })();
    await run.call(code.load);
    await run.call(code.double);
    expect((await run.regenerate(code.double)).outputs).toMatchObject([{ value: "[ 400, 800 ]" }]);
  });

  test("the first turn is regenerated and edited from nothing", async () => {
    const run = await newChat(rig, {})();
    await run.call("var n = (globalThis.n ?? 0) + 1; n");
    expect(await quietValue(run.regenerate("var n = (globalThis.n ?? 0) + 1; n"))).toBe("1");
    await run.changeHistory(() => []);
    expect(await quietValue(run.call("typeof n"))).toBe("'undefined'");
  });

  test("a stopped call stays, unless its turn is then regenerated", async () => {
    const run = await newChat(rig, {})();
    async function stop(change: string) {
      const turn = run.call(`${change}; console.log("started"); for (;;);`);
      await vi.waitFor(
        () => expect(JSON.stringify(run.harness.allChunks)).toMatch(new RegExp(`${change}.*"started`)),
        60_000,
      );
      await run.harness.sendStop();
      await turn;
    }
    await run.call("var n = 0");
    await stop("n = 1");
    expect((await run.call("n")).outputs).toMatchObject([{ value: "1", notice: expect.stringContaining("n = 1") }]);
    await stop("n = 2");
    expect(await quietValue(run.regenerate("n"))).toBe("1");
  });

  test("a rewind that goes too far back is not made, and the model is told first", async () => {
    const run = await newChat(rig, { grants: ["crm"] })();
    await run.call(code.load);
    await run.call("await host.post('/orders/7', {})", code.double, "1", "2");
    const { outputs } = await run.regenerate("prices");
    expect(noteIn(run)).toMatch(/could not be put back.*prices\.map.*POST \/orders\/7/);
    expect(outputs).toMatchObject([{ value: "[ 200, 400 ]" }]);
  });

  test("files alone go back only if that is allowed", async () => {
    const start = newChat(rig, { widenGrants: true });
    await (await start()).call(code.load);
    // Widening the grants leaves a state without its variables.
    const strict = await start({ grants: ["crm"] });
    await strict.call("require('fs').appendFileSync('log', 'x')");
    await strict.regenerate();
    expect(noteIn(strict)).toContain("could not be put back");
    const lenient = await start({ grants: ["crm"], rewind: { allowFilesOnly: true } });
    expect((await lenient.regenerate(code.logged)).outputs).toMatchObject([{ value: "0" }]);
    expect(noteIn(lenient)).toContain("The variables are gone");
    // Each regenerate takes the last note away, whether or not its answer ran code.
    for (let times = 0; times < 2; times++) {
      await lenient.regenerate();
      expect(noteIn(lenient)).toContain("The variables are gone");
    }
  });

  test("a summary that keeps its ID is no edit", async () => {
    const run = await newChat(rig, {})();
    const summary = (text: string) => [{ ...textMessage("assistant", text), id: "summary" }];
    await run.call(code.load);
    await run.changeHistory(() => summary("Loaded."));
    await run.call(code.double);
    await run.changeHistory(() => summary("Loaded and doubled."));
    expect([(await run.call("prices")).outputs, noteIn(run)]).toMatchObject([[{ value: "[ 200, 400 ]" }], undefined]);
  });

  test.for<[string, (messages: UIMessage[]) => UIMessage[]]>([
    ["an undo that adds a message", (messages) => [...messages.slice(0, -2), textMessage("assistant", "Undone.")]],
    ["an answer that is missing", (messages) => messages.slice(0, -1)],
  ])("after %s, nothing is undone, and the model is told first", async ([, change]) => {
    const run = await newChat(rig, { grants: ["crm"] })();
    await run.call(code.load);
    await run.call(`${code.double}; await host.post('/orders/7', {})`);
    await run.changeHistory(change);
    expect((await run.call("prices")).outputs).toMatchObject([{ value: "[ 200, 400 ]" }]);
    expect(noteIn(run)).toMatch(/not in your history: .*prices\.map.*POST \/orders\/7/);
  });

  test("an edit that keeps its message's ID replaces its attachments", async () => {
    const run = await newChat(rig, {})();
    const message = userMessage(csv("secret.csv", "data:,1"), csv("b.csv", "data:,22"));
    await run.send(message, [{ code: code.load }]);
    await run.changeHistory(() => []);
    const edited = { ...userMessage(csv("b.csv", "data:,333")), id: message.id };
    expect((await run.send(edited, [{ code: code.files }])).outputs).toMatchObject([{ value: "'b.csv3'" }]);
  });

  test("a rewind that comes late keeps the turn's attachment", async () => {
    const run = await newChat(rig, {})();
    await run.call(code.load);
    await run.call(code.double);
    await run.changeHistory((messages) => messages.slice(0, -2));
    let answers = 0;
    rig.proxy.meddle = on(
      "GetCall",
      editAnswer(
        GetCallResponseSchema,
        ({ response }) => answers++ === 0 && Object.assign(response ?? {}, { provider: "other" }),
      ),
    );
    const { outputs } = await run.send(userMessage(csv("new.csv", "data:,1")), [
      { code: `prices + ' ' + ${code.files}` },
    ]);
    expect([outputs, answers > 1]).toMatchObject([[{ value: "'100,200 new.csv1'" }], true]);
  });

  test("a result that the chain does not have proves nothing", async () => {
    const run = await newChat(rig, {})();
    await run.call(code.load);
    const { outputs } = await run.call(code.double);
    const forged = { ...outputs[0], recordSha256: "0".repeat(64) };
    await run.changeHistory(([question, answer]) => {
      const part = {
        type: "tool-executeCode",
        toolCallId: "forged",
        state: "output-available",
        input: {},
        output: forged,
      };
      return [question, { ...answer, parts: [...(answer?.parts ?? []), part] }] as UIMessage[];
    });
    expect((await run.call("prices")).outputs).toMatchObject([{ value: "[ 100, 200 ]" }]);
  });

  test("an agent that does not call attachFrom rewinds at its first code, and runs none that is uninformed", async () => {
    const run = await newChat(rig, { grants: ["crm"] }, { onTurnStart() {} })();
    await run.call(code.load);
    await run.call(code.double);
    expect(await quietValue(run.regenerate(`await host.post('/orders/7', {}); ${code.double}`))).toBe("[200, 400]");
    const { errors, outputs } = await run.regenerate(code.double, code.double);
    expect([errors, outputs]).toMatchObject([
      [expect.stringMatching(/^Nothing ran.*orders\/7/)],
      [{ value: "[ 200, 400 ]" }],
    ]);
  });

  test("the model is told of files that are taken back, and of the application's own rewind", async () => {
    const onRecord = vi.fn();
    const run = await newChat(rig, { onRecord })();
    await run.call(code.load);
    await run.call(code.double);
    const [info] = await rig.direct.sessions();
    const session = await rig.direct.session(info?.id ?? "");
    await session.writeFiles({ "side.csv": "1" });
    await run.regenerate(code.double);
    expect(noteIn(run)).toMatch(/taken back too.*side\.csv/);
    expect(onRecord.mock.calls.map(([{ sequence }]) => sequence)).toEqual([1, 2, 4, 5]);

    await rewind(session, { toSequence: 4 });
    const notice = expect.stringContaining("back to an earlier state");
    expect((await run.call("prices")).outputs).toMatchObject([{ value: "[ 100, 200 ]", notice }]);
  });

  test.each(["yes", { filesOnly: true }])("the option %o is refused", (option) => {
    expect(() => chatSandbox({ user: () => "ann", rewind: option as never })).toThrow(/rewind|filesOnly/);
  });
});
