import { expect, test } from "vitest";
import { describedExecuteCode, type ExecuteCodeOptions, executeCode } from "../src/ai.js";
import { declarations, secret, useApiRig } from "./support/api.js";
import { converse } from "./support/converse.js";
import { failure, refused } from "./support/rig.js";

const { rig, received } = useApiRig();

function options(more: Partial<ExecuteCodeOptions> = {}): ExecuteCodeOptions {
  return { client: rig.client, key: crypto.randomUUID(), minimumIsolation: "process", grants: ["crm"], ...more };
}

async function outputOf(code: string, more?: Partial<ExecuteCodeOptions>) {
  const { outputs, errors } = await converse(executeCode(options(more)), [{ code }]);
  expect(errors).toEqual([]);
  return outputs[0];
}

test.for([
  { where: "code", make: executeCode },
  { where: "description", make: describedExecuteCode },
] as const)("the model is told of the tool's grants and no others, in $where", async ({ where, make }) => {
  const { told } = await converse(await make(options()));
  expect(told[0]?.[where]).toContain("host.get(path");
  expect(told[0]?.[where]).toContain(
    `API "crm": The shop's orders.\nGET /orders?page\nPOST /orders/{id}\nPOST /hang\n\`\`\`\`ts\n${declarations}\n\`\`\`\``,
  );
  expect(JSON.stringify(told).match(/GET \/orders/g)).toHaveLength(1);
  expect(JSON.stringify(told)).not.toMatch(/invoices|report|Python|127\.0\.0\.1/);
  expect(rig.methods()).toEqual(["Describe"]);
});

test.for([
  ["once", "allow_in_sessions"],
  ["other", "not one that this caller may use"],
] as const)("the grant %s is refused with the cause", async ([name, cause]) => {
  const error = await failure(describedExecuteCode(options({ grants: [name] })));
  expect(error).toMatchObject({ ...refused("permission"), message: expect.stringContaining(cause) });
  const { errors } = await converse(executeCode(options({ grants: [name] })), [{ code: "1" }]);
  expect(errors).toMatchObject([refused("permission")]);
});

test("code pages through the API as it was told to, and keeps the result for its next cell", async () => {
  const code = `const all = [];
    for (let path = "/orders"; path; ) {
      const { body, links } = await host.request("GET", path);
      all.push(...body);
      path = links.next;
    }
    await host.post("/orders/1", {})`;
  const { outputs, seen } = await converse(executeCode(options()), [{ code }], [{ code: "console.log(all.join())" }]);
  expect(outputs).toMatchObject([{ outcome: "ok" }, { stdout: "/orders,/orders?page=2\n" }]);
  expect(seen).not.toContain("apiChanges");
  expect(seen).not.toContain(secret);
});

test("a conversation gains a grant only with widenGrants", async () => {
  const code = "await host.get('/invoices')";
  const wider = { key: "gains", grants: ["crm", "billing"] };
  expect(await outputOf(code, { key: "gains" })).toMatchObject({ outcome: "error" });
  expect((await converse(executeCode(options(wider)), [{ code }])).errors).toMatchObject([{ nothingRan: true }]);
  expect(received).toEqual([]);
  expect(await outputOf(code, { ...wider, widenGrants: true })).toMatchObject({
    outcome: "ok",
    freshInterpreter: true,
  });
});

test.for([
  { ending: "throw new Error('boom')", state: { outcome: "error" } },
  { ending: "for (;;) {}", state: { outcome: "timeout" }, timeoutMs: 3000 },
  {
    ending: "const big = []; for (;;) big.push(new Uint8Array(1 << 24))",
    state: { outcome: "out_of_memory", rolledBack: true },
  },
])("after $state.outcome the model learns which changing calls were sent", async ({ ending, state, timeoutMs }) => {
  const calls =
    "await host.get('/orders'); await host.post('/orders/7'); await host.delete('/orders/7').catch(() => {})";
  const output = await outputOf(`${calls}; ${ending}`, { timeoutMs });
  expect(received).toEqual(["GET /orders", "POST /orders/7"]);
  expect(output).toMatchObject(state);
  expect(output?.apiChanges).toStrictEqual({
    warning: expect.stringMatching(/already sent 1 API call .*not undone/),
    calls: ["crm: POST /orders/7 -> 201"],
  });
});

test("a changing call that got no answer is reported as one that may have taken effect", async () => {
  const output = await outputOf("await host.post('/hang')", { timeoutMs: 3000 });
  expect(output?.apiChanges?.calls).toEqual(["crm: POST /hang -> no answer, may have taken effect"]);
});

test("a failure after only reading reports no changes", async () => {
  expect(await outputOf("await host.get('/orders'); throw 1")).not.toHaveProperty("apiChanges");
  expect(received).toEqual(["GET /orders"]);
});

test("many changing calls keep their ends and their count, within the budget", async () => {
  const code = "for (let i = 10; i < 40; i++) await host.post('/orders/' + i); throw new Error('boom')";
  const output = await outputOf(code, { maxOutputBytes: 4 * 4 * "crm: POST /orders/10 -> 201".length });
  expect(output?.error).toContain("boom");
  expect(output?.apiChanges).toStrictEqual({
    warning: expect.stringContaining("30 API calls"),
    calls: [10, 11, 38, 39].map((id) => `crm: POST /orders/${id} -> 201`),
    omitted: 26,
  });
  expect((await outputOf(code, { maxOutputBytes: 1 }))?.apiChanges).toMatchObject({ calls: [], omitted: 30 });
});

test("after a crash the model learns what was kept and which changing calls were sent", async () => {
  const code = "n = 2; await host.post('/orders/7'); await host.post('/hang')";
  const talk = converse(
    executeCode(options({ client: rig.direct })),
    [{ code: "var n = 1" }],
    [{ code }],
    [{ code: "n" }],
  );
  await expect.poll(() => received, { timeout: 30_000 }).toContain("POST /hang");
  await rig.daemon.restart("SIGKILL");
  const [, lost, next] = (await talk).outputs;
  expect(lost).toMatchObject({
    outcome: "lost",
    notice: expect.stringMatching(/not run again\. Variables and files are as they were before this call\.$/),
    apiChanges: { calls: [expect.stringContaining("POST /orders/7"), expect.stringContaining("POST /hang")] },
  });
  expect(next?.value).toBe("1");
  expect(received).toEqual(["POST /orders/7", "POST /hang"]);
});
