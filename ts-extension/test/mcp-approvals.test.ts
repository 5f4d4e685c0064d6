// A route that needs approval, through `plimsoll mcp`.

import { setTimeout as sleep } from "node:timers/promises";
import type { ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test } from "vitest";
import { refundRoute, useApiRig } from "./support/api.js";
import { type Asker, overStdio, serveHttp, textOf } from "./support/mcp.js";
import { statelessOverHttp, statelessOverStdio } from "./support/mcp-stateless.js";
import { deferred } from "./support/rig.js";

const { rig, received, grantSettings } = useApiRig({}, [refundRoute]);
const flags = ["--min-isolation", "process", "--grant", "crm"];
const daemon = () => ({ PLIMSOLL_URL: rig.daemon.url, PLIMSOLL_TOKEN: rig.daemon.token });

const yes: ElicitResult = { action: "accept", content: { approve: true } };
const refund = (body: string) => `await host.post("/refunds", ${body}).then(() => "sent", (error) => error.message)`;

describe.each([
  ["stdio, with connections", (ask?: Asker) => overStdio(flags, grantSettings(), ask)],
  ["stdio, stateless", (ask?: Asker) => statelessOverStdio(flags, daemon(), ask)],
  ["HTTP, with connections", async (ask?: Asker) => (await serveHttp(flags, daemon())).open(undefined, ask)],
  [
    "HTTP, stateless",
    async (ask?: Asker) => {
      const { url, tokens } = await serveHttp(flags, grantSettings());
      return statelessOverHttp(url, tokens.alice, ask);
    },
  ],
])("%s", (_, open) => {
  test("only what the user was shown and approved is sent, and the model gets the whole cell", async () => {
    const responses: ElicitResult[] = [
      yes,
      { action: "decline" },
      { action: "accept", content: { approve: false } },
      { action: "cancel" },
      yes,
    ];
    const shown: string[] = [];
    const chat = await open((message) => {
      shown.push(message);
      return responses[Number(/"id":(\d)/.exec(message)?.[1])] as ElicitResult;
    });
    const code = `console.log("before"); const pay = async (id) => ${refund("{ id }")};
      const all = [await pay(0), ...(await Promise.all([1, 2, 3].map(pay))), await pay(4)];
      console.log("after"); all.map((each) => each === "sent").join()`;
    expect((await chat.call({ code })).structuredContent).toMatchObject({
      outcome: "ok",
      stdout: "before\nafter\n",
      value: expect.stringContaining("true,false,false,false,true"),
      freshInterpreter: true,
    });
    expect(received).toEqual(['POST /refunds {"id":0}', 'POST /refunds {"id":4}']);
    expect(shown).toHaveLength(5);
    expect(shown[0]).toMatch(/API "crm".*\n\nPOST \/refunds\n.*\n\n\{"id":0\}$/s);
  });

  test("a client that has no elicitation gets a refusal", async () => {
    const result = await (await open()).call({ code: refund("{}") });
    expect(result.structuredContent).toMatchObject({ value: expect.stringContaining("needs approval") });
    expect(received).toEqual([]);
  });

  test("a call that is too large to show is denied without a question", async () => {
    const chat = await open(() => yes);
    const result = await chat.call({ code: refund('{ note: "x".repeat(9000) }') });
    expect(result.structuredContent).toMatchObject({ outcome: "ok", notice: expect.stringContaining("too large") });
    expect(received).toEqual([]);
  });
});

test("on a connection, a cancel during the question sends nothing, and the sandbox goes on", async () => {
  const asked = deferred();
  const chat = await overStdio(flags, daemon(), () => new Promise(() => asked.resolve()));
  const stop = new AbortController();
  const call = chat.call({ code: `let kept = 7; ${refund("{}")}` }, { signal: stop.signal });
  await asked.promise;
  stop.abort();
  await expect(call).rejects.toThrow();
  expect(await chat.run("kept")).toMatchObject({ value: "7", notice: expect.stringContaining("interrupted") });
  expect(received).toEqual([]);
});

test("a cell that is rolled back to its approval says so", async () => {
  const chat = await overStdio(flags, { ...grantSettings(), PLIMSOLL_MAX_MEMORY_BYTES: "32MiB" }, () => yes);
  const code = `globalThis.step = 1; ${refund("{}")}; step = 2; const hog = []; for (;;) hog.push(new Array(1e5).fill(1))`;
  expect(await chat.run(code)).toMatchObject({
    outcome: "out_of_memory",
    rolledBack: false,
    notice: expect.stringContaining("after its last tool call or approval was undone"),
  });
  expect(await chat.run("step")).toMatchObject({ value: "1" });
});

describe("the stateless revision, by hand", () => {
  async function post(url: URL, token: string, params: object) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
    };
    const response = await fetch(url, {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "executeCode",
        connection: "close",
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "executeCode", _meta, ...params },
      }),
    });
    return JSON.parse(/^data: (.*)$/m.exec(await response.text())?.[1] ?? "").result;
  }

  test("a question outlasts a kill, and its answer works once, for its own caller", async () => {
    const { url, tokens, restart } = await serveHttp(flags, grantSettings());
    const call = { arguments: { code: `console.log("once"); ${refund("{}")}` } };
    const { resultType, inputRequests, requestState } = await post(url, tokens.alice, call);
    expect(resultType).toBe("input_required");
    await restart("SIGKILL");
    expect(await post(url, tokens.alice, { ...call, requestState })).toMatchObject({ inputRequests, requestState });

    const answered = { ...call, requestState, inputResponses: { [Object.keys(inputRequests).join()]: yes } };
    expect(textOf(await post(url, tokens.bob, answered))).toMatch(/^The code may have run: .*no sandbox/);
    expect(received).toEqual([]);
    expect((await post(url, tokens.alice, answered)).structuredContent).toMatchObject({
      stdout: "once\n",
      outcome: "ok",
    });
    expect(textOf(await post(url, tokens.alice, answered))).toMatch(/^The code may have run: .*no longer paused/);
    expect(received).toEqual(["POST /refunds {}"]);
  });

  test("other code cancels a question that was never answered, and is told what that cell had done", async () => {
    const { url, tokens } = await serveHttp(flags, daemon());
    const { sandbox } = (await post(url, tokens.alice, { arguments: { code: "1" } })).structuredContent;
    const code = `await host.post("/orders/1", {}); ${refund("{}")}`;
    await post(url, tokens.alice, { arguments: { code, sandbox } });
    await sleep(1100); // Any sooner, it counts as a call of the same step.
    const next = await post(url, tokens.alice, { arguments: { code: "6 * 7", sandbox } });
    expect(next.structuredContent).toMatchObject({
      value: "42",
      notice: expect.stringMatching(/interrupted.*POST \/orders\/1/),
    });
    expect(received).toEqual(["POST /orders/1 {}"]);
  });
});
