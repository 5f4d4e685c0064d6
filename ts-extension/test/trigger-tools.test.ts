import { type ToolSet, tool } from "ai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { Plimsoll } from "../src/index.js";
import type { ChatSandboxToolsOptions } from "../src/trigger.js";
import { refundRoute, useApiRig } from "./support/api.js";
import { startChat, userMessage } from "./support/chat.js";
import { hasGVisor } from "./support/gvisor.js";
import { deferred } from "./support/rig.js";

const patiently = { timeout: 60_000 };

function shop() {
  const lookups = vi.fn(() => [
    { id: 1, amount: 30 },
    { id: 2, amount: 120 },
  ]);
  const refunds = vi.fn(async ({ id }: { id: number }, _options: { abortSignal?: AbortSignal }) => ({ refunded: id }));
  const tools = {
    orders: tool({ description: "Lists orders.", inputSchema: z.object({}), execute: lookups }),
    refund: tool({ inputSchema: z.object({ id: z.number() }), needsApproval: true, execute: refunds }),
  };
  return { tools, lookups, refunds, refunded: () => refunds.mock.calls.map(([{ id }]) => id) };
}

const providers = [
  {
    provider: "wasm",
    language: "javascript",
    largest: `globalThis.runs = (globalThis.runs ?? 0) + 1; console.log("looking");
      const orders = await tools.orders(); const { id } = orders.toSorted((a, b) => b.amount - a.amount)[0];
      let done; try { done = (await tools.refund({ id })).refunded } catch (error) { done = error.code }; done`,
    variables: "[runs, orders.length].join(' ')",
    inTurn: "await tools.refund({ id: 1 }); (await host.post('/refunds', { id: 2 })).length",
    together:
      "(await Promise.allSettled([1, 2].map((id) => tools.refund({ id })))).map((each) => each.reason?.code ?? 'done').join(' ')",
  },
  {
    provider: "gvisor",
    language: "python",
    largest: `import pandas as pd
runs = globals().get("runs", 0) + 1
print("looking")
orders = pd.DataFrame(tools.orders())
try:
    done = tools.refund(id=orders.id[orders.amount.idxmax()])["refunded"]
except ToolError as error:
    done = error.code
done`,
    variables: "f'{runs} {len(orders)}'",
    inTurn: "tools.refund(id=1)\nlen(host.post('/refunds', {'id': 2}))",
    together: `from concurrent.futures import ThreadPoolExecutor
calls = [ThreadPoolExecutor().submit(tools.refund, id=id) for id in (1, 2)]
' '.join(call.exception().code if call.exception() else 'done' for call in calls)`,
  },
] as const;

for (const { provider, language, ...code } of providers) {
  describe.skipIf(provider === "gvisor" && !hasGVisor)(provider, { timeout: 180_000 }, () => {
    const asleepSoon = { PLIMSOLL_SLEEP_AFTER: "200ms", PLIMSOLL_RELEASE_AFTER: "1s", PLIMSOLL_LOG_LEVEL: "debug" };
    const { rig, received } = useApiRig({ SANDBOX_PROVIDER: provider, PLIMSOLL_POOL_SIZE: "0", ...asleepSoon }, [
      refundRoute,
    ]);

    /** A chat, of which `run` starts each run as a new process would. */
    function newChat(tools: ToolSet, more: Partial<ChatSandboxToolsOptions> = {}) {
      const event = { chatId: crypto.randomUUID() };
      let last: ReturnType<typeof startChat> | undefined;
      onTestFinished(async () => {
        for (const { id } of await rig.direct.sessions()) await (await rig.direct.session(id)).close();
      });
      return async (client = new Plimsoll({ url: rig.daemon.url, token: rig.daemon.token })) => {
        await last?.close();
        const earlier = last && { continuation: true, snapshot: last.harness.getSnapshot() };
        last = startChat(
          { client, tools, grants: ["crm"], defaultLanguage: language, ...more },
          { ...event, ...earlier },
        );
        return last;
      };
    }

    test("a pause outlasts its run, sleep and the daemon, and then the refund is made once", async () => {
      const { tools, lookups, refunded } = shop();
      const run = newChat(tools);
      const first = await run();
      const turn = await first.call(code.largest);
      expect(turn.outputs).toMatchObject([
        { outcome: "paused", stdout: "looking\n", notice: expect.stringContaining("not undone: orders({})") },
      ]);
      expect([turn.asked, refunded()]).toEqual([[{ id: "2", tool: "refund", input: { id: 2 } }], []]);
      expect(first.model.doStreamCalls).toHaveLength(1);
      const sleeps = () => rig.daemon.log().split("a session has gone to sleep").length;
      const before = sleeps();
      await first.close();
      await vi.waitFor(() => expect(sleeps()).toBeGreaterThan(before), patiently);
      await rig.daemon.restart("SIGKILL");

      const second = await run();
      const { outputs } = await second.decide(turn, true);
      expect(outputs).toMatchObject([{ outcome: "ok", value: "2" }]);
      expect(outputs[0]).not.toHaveProperty("notice");
      expect(second.results().at(-1)).toMatchObject({ value: { value: "2" } });
      const after = await second.call(code.variables);
      expect(after.outputs).toMatchObject([{ value: "'1 2'", freshInterpreter: false }]);
      expect(after.outputs[0]).not.toHaveProperty("notice");
      expect([lookups.mock.calls.length, refunded()]).toEqual([1, [2]]);
    });

    test("a denial is an error that the code catches", async () => {
      const { tools, refunded } = shop();
      const run = newChat(tools);
      const turn = await (await run()).call(code.largest);
      const { outputs } = await (await run()).decide(turn, false);
      expect([outputs, refunded()]).toMatchObject([[{ outcome: "ok", value: "'denied'" }], []]);
    });

    test("one cell asks twice, for a tool and then for a route", async () => {
      const { tools, refunded } = shop();
      const run = newChat(tools);
      const first = await (await run()).call(code.inTurn);
      const second = await (await run()).decide(first, true);
      expect(second.asked).toMatchObject([{ grant: "crm", method: "POST", path: "/refunds", body: '{"id":2}' }]);
      expect([refunded(), received]).toEqual([[1], []]);
      const { outputs } = await (await run()).decide(second, true);
      expect([outputs, refunded(), received]).toMatchObject([[{ value: "1" }], [1], ['POST /refunds {"id":2}']]);
    });

    test.each([
      [true, true],
      [true, false],
      [false, true],
      [false, false],
    ])("two calls made together are decided one by one: %s, %s", async (...decisions) => {
      const { tools, refunded } = shop();
      const run = newChat(tools);
      const turn = await (await run()).call(code.together);
      const approved = turn.asked.filter((_, index) => decisions[index]).map(({ input }) => input.id);
      const { outputs, errors } = await (await run()).decide(turn, ...decisions);
      const value = `'${[1, 2].map((id) => (approved.includes(id) ? "done" : "denied")).join(" ")}'`;
      expect([turn.asked.length, errors, outputs.at(-1)?.value, refunded()]).toEqual([2, [], value, approved]);
    });

    test("a pause that the chat has moved on from is cancelled, and the model is told", async () => {
      const { tools, refunded } = shop();
      const run = newChat(tools);
      await (await run()).call(code.largest);
      const { outputs } = await (await run()).call(code.variables);
      expect([outputs, refunded()]).toMatchObject([[{ value: "'1 2'" }], []]);
      expect(outputs[0]?.notice).toMatch(
        /^An earlier cell was still waiting.*were not made: refund\(\{"id": ?2\}\)\. What/,
      );
    });

    test("a stop reaches the tool and cancels the cell, and the model is told", async () => {
      const { tools, refunds } = shop();
      refunds.mockImplementation(() => new Promise(() => {}));
      const chat = await newChat({ ...tools, refund: { ...tools.refund, needsApproval: false } })();
      const stopped = chat.call(code.largest);
      await vi.waitFor(() => expect(refunds).toHaveBeenCalled(), patiently);
      await chat.harness.sendStop();
      await stopped;
      const { errors } = await chat.call(code.largest);
      expect(errors).toEqual([expect.stringMatching(/^Nothing ran: .*taken effect: orders\(\{\}\); refund\(/)]);
      expect(refunds.mock.calls).toMatchObject([[{ id: 2 }, { abortSignal: { aborted: true } }]]);
      const { outputs } = await chat.call(code.variables);
      expect(outputs).toMatchObject([{ value: "'1 2'", notice: expect.stringContaining("interrupted") }]);
    });

    /** The worker that has this client dies in its refund: it never hears back, and never reaches the daemon again. */
    function dieIn(refunds: ReturnType<typeof shop>["refunds"]) {
      const died = deferred();
      refunds.mockImplementationOnce(async () => {
        await rig.proxy.stop();
        died.resolve();
        return new Promise(() => {});
      });
      return {
        died: died.promise,
        client: new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, reconnectMs: 0 }),
      };
    }

    test("if a worker dies in an approved tool, the approval does not run it again", async () => {
      const { tools, refunds, refunded } = shop();
      const event = { chatId: crypto.randomUUID() };
      const options = { client: rig.direct, tools, defaultLanguage: language };
      const first = startChat(options, event);
      const turn = await first.call(code.largest);
      await first.close();
      const retried = { ...event, continuation: true, snapshot: first.harness.getSnapshot() };
      const { died, client } = dieIn(refunds);
      const dying = startChat({ ...options, client }, structuredClone(retried));
      dying.decide(turn, true).catch(() => {});
      await died;
      await dying.harness.sendStop();
      await dying.close();

      const next = startChat(options, retried);
      const { errors } = await next.decide(turn, true);
      expect(errors).toEqual([
        expect.stringMatching(/^The code may have run: .*was cancelled.*may have taken effect.*refund\(/),
      ]);
      expect([(await next.call(code.variables)).outputs, refunded()]).toMatchObject([[{ value: "'1 2'" }], [2]]);
      await (await next.sandbox.session(event))?.close();
    });

    test("if a worker dies in a tool, the retried code does not run until the model has been told", async () => {
      const { tools, refunds, refunded } = shop();
      const run = newChat({ ...tools, refund: { ...tools.refund, needsApproval: false } });
      const { died, client } = dieIn(refunds);
      const dying = await run(client);
      dying.call(code.largest).catch(() => {});
      await died;
      await dying.harness.sendStop();

      const next = await run();
      const { errors } = await next.call(code.largest);
      expect(errors).toEqual([
        expect.stringMatching(/^Nothing ran: .*cut off.*taken effect: orders\(\{\}\); refund\(/),
      ]);
      expect([(await next.call(code.variables)).outputs, refunded()]).toMatchObject([[{ value: "'1 2'" }], [2]]);
    });

    if (provider !== "wasm") return;

    test("if a worker dies in a tool that follows an approved one, the approval cancels the cell", async () => {
      const { tools, refunds, refunded } = shop();
      const event = { chatId: crypto.randomUUID() };
      const options = { client: rig.direct, tools: { ...tools, free: { ...tools.refund, needsApproval: false } } };
      const first = startChat(options, event);
      const turn = await first.call("await tools.refund({ id: 1 }); await tools.free({ id: 2 })");
      await first.close();
      const retried = { ...event, continuation: true, snapshot: first.harness.getSnapshot() };
      refunds.mockResolvedValueOnce({ refunded: 1 });
      const { died, client } = dieIn(refunds);
      const dying = startChat({ ...options, client }, structuredClone(retried));
      dying.decide(turn, true).catch(() => {});
      await died;
      await dying.harness.sendStop();
      await dying.close();

      const next = startChat(options, retried);
      expect((await next.decide(turn, true)).errors).toEqual([expect.stringMatching(/was cancelled.*free\(/)]);
      expect([(await (await next.sandbox.session(event))?.info())?.pause, refunded()]).toEqual([undefined, [1, 2]]);
    });

    test("a rollback after a pause is not told as one of the whole cell", async () => {
      const chat = await newChat(shop().tools)();
      const { outputs } = await chat.call(
        "var n = 1; await tools.orders(); n = 2; for (const all = []; ; ) all.push(new Uint8Array(1e7))",
      );
      const notice = expect.stringContaining("What it did before that was kept");
      expect(outputs).toMatchObject([{ outcome: "out_of_memory", rolledBack: false, notice }]);
      expect((await chat.call("n")).outputs).toMatchObject([{ value: "1" }]);
    });

    test("the user is not shown a field that the tool would drop", async () => {
      const { outputs, asked } = await (await newChat(shop().tools)()).call(
        "await tools.refund({ id: 1, dryRun: true })",
      );
      expect([asked, outputs[0]?.error]).toEqual([[], expect.stringContaining("#/dryRun is not one of its fields")]);
    });

    test("a call beside a paused one is refused, and the pause is kept", async () => {
      const { tools, refunded } = shop();
      const chat = await newChat(tools)();
      const turn = await chat.call(code.largest, "1");
      expect(turn.errors).toEqual([expect.stringContaining("Nothing ran: another call of this step is paused")]);
      await chat.decide(turn, true);
      expect(refunded()).toEqual([2]);
    });

    test("a call that the user left unanswered is asked again", async () => {
      const { tools, refunded } = shop();
      const run = newChat(tools);
      const first = await (await run()).call(code.together);
      const second = await (await run()).decide(first, true);
      expect([second.asked, refunded()]).toMatchObject([[{ input: { id: 2 } }], []]);
      await (await run()).decide(second, false);
      expect(refunded()).toEqual([1]);
    });

    test("a denial holds, though the tool has since stopped needing approval", async () => {
      const { tools, refunded } = shop();
      let needed = true;
      const run = newChat({ ...tools, refund: { ...tools.refund, needsApproval: () => needed } });
      const turn = await (await run()).call(code.largest);
      needed = false;
      expect([(await (await run()).decide(turn, false)).outputs, refunded()]).toMatchObject([
        [{ value: "'denied'" }],
        [],
      ]);
    });

    test("a user who has lost a tool or a grant cannot approve its call", async () => {
      const { tools, refunded } = shop();
      let access = { tools: tools as ToolSet, grants: ["crm"] };
      const run = newChat({}, { tools: () => access.tools, grants: () => access.grants });
      const turn = await (await run()).call(
        "await tools.refund({ id: 1 }).catch(() => {}); await host.post('/refunds', 'x')",
      );
      access = { ...access, tools: {} };
      const second = await (await run()).decide(turn, true);
      access = { ...access, grants: [] };
      const { errors } = await (await run()).decide(second, true);
      expect([errors, refunded(), received]).toEqual([
        [expect.stringContaining('no longer has the grant "crm"')],
        [],
        [],
      ]);
    });

    test("a route asks with no tools at all, and a failure afterwards names what was sent", async () => {
      const chat = await newChat({}, { tools: undefined })();
      const turn = await chat.call(
        "await host.post('/orders/1', 'a'); await host.post('/refunds', 'b'); throw new Error('late')",
      );
      expect(turn.outputs[0]).not.toHaveProperty("apiChanges");
      const { outputs } = await chat.decide(turn, true);
      expect(outputs[0]?.apiChanges?.calls).toEqual(["crm: POST /orders/1 -> 201", "crm: POST /refunds -> 201"]);
    });

    test("a call that is too large to show is denied", async () => {
      const chat = await newChat(shop().tools)();
      const { outputs, asked } = await chat.call("await host.post('/refunds', 'x'.repeat(70_000))");
      expect([asked, outputs]).toMatchObject([
        [],
        [{ outcome: "error", notice: expect.stringContaining("too large") }],
      ]);
    });

    test("an approval that comes after the chat has moved on does nothing", async () => {
      const { tools, refunded } = shop();
      const chat = await newChat(tools)();
      const { outputs } = await chat.call(code.largest);
      await chat.call("1");
      const { sequence, recordSha256, calls } = outputs[0]?.paused ?? {};
      const again = await chat.send(userMessage(), [{ sequence, recordSha256, call: calls?.[0] }]);
      const { errors } = await chat.decide(again, true);
      expect([errors, refunded()]).toEqual([[expect.stringContaining("no longer paused")], []]);
    });
  });
}
