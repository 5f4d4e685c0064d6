import { createMCPClient } from "@ai-sdk/mcp";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { generateText, jsonSchema, type ModelMessage, stepCountIs, type ToolSet, tool } from "ai";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import {
  askForApprovals,
  codeTools,
  type ExecuteCodeOutput,
  type ExecuteCodeToolsOptions,
  executeCode,
} from "../src/ai.js";
import { scriptedModel } from "./support/model.js";
import { pixel, useRig } from "./support/rig.js";

const rig = useRig();
const base = () => ({ client: rig.client, key: crypto.randomUUID(), minimumIsolation: "process" as const });

/** Has the model run code, and gives the result and what the model was told of the tool. */
async function run(code: string, options: Partial<ExecuteCodeToolsOptions>) {
  const model = scriptedModel([{ code }]);
  const tools = { executeCode: executeCode({ ...base(), ...options }) };
  const { steps } = await generateText({ model, tools, prompt: "Go", stopWhen: stepCountIs(3) });
  const told: string = Object(model.doGenerateCalls[0]?.tools?.[0]).inputSchema.properties.code.description;
  return { output: steps[0]?.toolResults[0]?.output as ExecuteCodeOutput, told };
}

const messageOf = (call: string) => `console.log(await ${call}.catch((error) => error.message))`;

test("a tool gets its parsed input, a stable ID and the signal, and its last value is its result", async () => {
  const seen = vi.fn();
  const inputSchema = z.object({ n: z.number().default(3) });
  async function* execute(input: { n: number }, { toolCallId }: { toolCallId: string }) {
    seen(input, toolCallId);
    yield "working";
    yield input.n;
  }
  const { output } = await run("await tools.t()", { tools: { t: tool({ inputSchema, execute }) } });
  expect(seen).toHaveBeenCalledExactlyOnceWith({ n: 3 }, `${output.sessionSha256.slice(0, 16)}-1-1`);
  expect(output.value).toBe("3");
});

test.each([
  ["Zod", z.object({ n: z.number() })],
  ["a bare JSON Schema", jsonSchema(Object.freeze({ type: "object", properties: { n: { type: "number" } } } as const))],
])("input is checked against %s before approval is asked", async (_, inputSchema) => {
  const [execute, approve] = [vi.fn(), vi.fn()];
  const tools = { t: { inputSchema, execute, needsApproval: true } } as ToolSet;
  const { output } = await run(messageOf("tools.t({ n: 'one' })"), { tools, approve });
  expect(output.stdout).toMatch(/does not match the tool's schema: #\/n .*number/);
  expect([execute.mock.calls, approve.mock.calls]).toEqual([[], []]);
});

test("names that differ only in punctuation stay apart", async () => {
  const named = (name: string) => [name, tool({ inputSchema: z.object({}), execute: () => name })];
  const tools = Object.fromEntries(["get-user", "get_user"].map(named));
  const { output, told } = await run("[await tools['get-user'](), await tools.get_user()].join()", { tools });
  expect(output.value).toBe("'get-user,get_user'");
  expect(told).toContain('tools["get-user"]({}): unknown\ntools.get_user({}): unknown');
});

test("a signature has the types, and survives a schema that refers to itself", async () => {
  const tree: z.ZodType = z.lazy(() => z.object({ children: z.array(tree) }));
  const find = tool({
    description: "Finds\norders.",
    inputSchema: z.object({
      status: z.enum(["open", "paid"]).optional().describe("Default: */ all"),
      "sort-by": z.array(z.union([z.string(), z.number().int()])),
      tags: z.record(z.string(), z.boolean()).nullable(),
    }),
    outputSchema: z.array(z.object({ id: z.number() })),
    needsApproval: () => false,
    execute: () => [],
  });
  const { told } = await run("1", { tools: { find, walk: tool({ inputSchema: tree, execute: () => 1 }) } });
  expect(told).toContain(
    'tools.find({ status?: "open" | "paid" /* Default: * / all */, "sort-by": (string | number)[], tags: Record<string, boolean> | null }): { id: number }[] // Finds orders. May need approval.',
  );
  expect(told).toMatch(/tools\.walk\(\{ children: \{ children: .{1,80}\): unknown/);
});

test("a large catalogue is searched from the code, and the description stays small", async () => {
  const entry = (name: string, description: string) => [
    name,
    tool({ description, inputSchema: z.object({ id: z.string() }), execute: () => name }),
  ];
  const filler = Array.from({ length: 2000 }, (_, n) => entry(`report${n}`, `Makes report number ${n}.`));
  const tools = Object.fromEntries([...filler, entry("cancelOrder", "Stops a purchase."), entry("listOrders", "All.")]);
  const code = `const [best] = await tools.searchTools({ query: "cancel orders" });
    const { inputSchema } = await tools.describeTool({ name: "cancelOrder" });
    console.log(best, inputSchema.required[0], await tools.cancelOrder({ id: "7" }))`;
  const { output, told } = await run(code, { tools });
  expect(output.stdout).toBe("tools.cancelOrder({ id: string }): unknown // Stops a purchase. id cancelOrder\n");
  expect(told).toContain("There are 2002 tools");
  expect(told.length).toBeLessThan(4000);
});

test("an MCP client's tools are checked, unwrapped, and guarded by name", async () => {
  const server = new McpServer({ name: "shop", version: "1" });
  const erase = vi.fn(() => ({ content: [] }));
  const text = (text: string) => [{ type: "text" as const, text }];
  server.registerTool("total", { inputSchema: { n: z.number() }, outputSchema: { total: z.number() } }, ({ n }) => ({
    content: text("see the data"),
    structuredContent: { total: n * 2 },
  }));
  server.registerTool("greet", {}, () => ({ content: text("hello") }));
  server.registerTool("fail", {}, () => ({ content: text("no such order"), isError: true }));
  server.registerTool("erase", {}, erase);
  const [transport, serverSide] = InMemoryTransport.createLinkedPair();
  await server.connect(serverSide);
  const client = await createMCPClient({ transport: transport as never });
  onTestFinished(() => client.close());

  const calls = ["total({ n: 4 })", "greet()", "fail()", "total({ n: 'x' })", "erase()"];
  const { output } = await run(calls.map((call) => messageOf(`tools.${call}`)).join(";"), {
    tools: (await client.tools()) as ToolSet,
    requireApproval: ["erase"],
  });
  expect(output.stdout).toMatch(/^\{ total: 8 \}\nhello\ntools.fail: no such order\n.*tool's schema.*\ntools.erase: /);
  expect([erase.mock.calls, output.notice]).toEqual([[], expect.stringContaining("cannot ask for: erase({})")]);
});

test.each([
  [{ tools: { page: tool({ inputSchema: z.object({}) }) } }, "has no execute"],
  [{ tools: Promise.resolve({}) }, "must be an object"],
  [{ requireApproval: ["refnud"] }, "not one of tools"],
])("tools that code could not call are refused at once: %j", (options, want) => {
  expect(() => executeCode({ ...base(), ...(options as object) })).toThrow(want);
});

/** A chat in which each turn has new tools, as on a server that keeps nothing. */
function refundChat(prepareStep?: typeof askForApprovals) {
  const execute = vi.fn(() => "refunded");
  const refund = tool({ inputSchema: z.object({ id: z.number() }), needsApproval: true, execute });
  const options = { ...base(), tools: { refund } };
  const messages: ModelMessage[] = [{ role: "user", content: "Go" }];
  async function turn(...script: object[][]) {
    const tools = codeTools(options);
    const result = await generateText({
      model: scriptedModel(...script),
      tools,
      messages,
      prepareStep,
      stopWhen: stepCountIs(5),
    });
    messages.push(...(Object(result).responseMessages ?? result.response.messages));
    const parts = result.steps.flatMap(({ content }) => content);
    const requests = parts.filter((part) => part.type === "tool-approval-request");
    const errors = parts.flatMap((part) => (part.type === "tool-error" ? [String(part.error)] : []));
    return { requests, errors, output: parts.find((part) => part.type === "tool-result")?.output as ExecuteCodeOutput };
  }
  const decide = (approvalId = "", approved = true) => {
    messages.push({ role: "tool", content: [{ type: "tool-approval-response", approvalId, approved }] });
    return turn();
  };
  return { turn, decide, execute, messages };
}

test("codeTools asks the user, also when the paused result has a picture", async () => {
  const { turn, decide, execute, messages } = refundChat(askForApprovals);
  const { requests } = await turn([
    { code: `display(Buffer.from("${pixel}", "base64"), "image/png"); await tools.refund({ id: 7 })` },
  ]);
  expect(requests).toMatchObject([{ toolCall: { input: { call: { tool: "refund", input: { id: 7 } } } } }]);
  await decide(requests[0]?.approvalId);
  expect([execute.mock.calls.length, JSON.stringify(messages)]).toEqual([1, expect.stringContaining("'refunded'")]);
});

test("a model that asks by itself cannot misquote the call, or go on unasked", async () => {
  const { turn, decide, execute } = refundChat();
  const { calls: [call] = [], ...pause } =
    (await turn([{ code: "await tools.refund({ id: 7 })" }])).output.paused ?? {};
  const misquoted = await turn([{ ...pause, call: { ...call, input: { id: 1 } } }]);
  expect([misquoted.requests, misquoted.errors]).toEqual([[], [expect.stringContaining("not a call that the paused")]]);
  expect([(await turn([pause])).output.outcome, execute.mock.calls]).toEqual(["paused", []]);
  const { requests } = await turn([{ ...pause, call }]);
  await decide(requests[0]?.approvalId);
  expect(execute).toHaveBeenCalledOnce();
});

test("an approval of a call that was changed in the history approves nothing", async () => {
  const { turn, decide, execute, messages } = refundChat(askForApprovals);
  const { requests } = await turn([{ code: "await tools.refund({ id: 7 })" }]);
  messages.splice(0, messages.length, ...JSON.parse(JSON.stringify(messages).replaceAll('{"id":7}', '{"id":1}')));
  const again = await decide(requests[0]?.approvalId);
  expect([execute.mock.calls, again.requests]).toMatchObject([
    [],
    [{ toolCall: { input: { call: { input: { id: 7 } } } } }],
  ]);
});
