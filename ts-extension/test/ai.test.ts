import { expect, test } from "vitest";
import { describedExecuteCode, type ExecuteCodeOptions, executeCode } from "../src/ai.js";
import { Plimsoll } from "../src/index.js";
import { converse } from "./support/converse.js";
import { editRunAnswer, flipByte, inTurn, on } from "./support/meddlers.js";
import { counter, endless, failure, refused, unverified, useRig, wasStopped } from "./support/rig.js";

const rig = useRig();

function newTool(options: Partial<ExecuteCodeOptions> = {}) {
  return executeCode({ client: rig.client, key: crypto.randomUUID(), minimumIsolation: "process", ...options });
}

test("a second cell reads the first one's variable, under the same tool call ID", async () => {
  const { outputs, seen } = await converse(
    newTool({ key: "two cells" }),
    [{ code: "const n = 6; console.log('set')" }],
    [{ code: "n * 7", language: "javascript" }],
  );
  const records = await (await rig.direct.openSession({ key: "two cells" })).records();
  const common = {
    sessionSha256: expect.any(String),
    outcome: "ok",
    exitCode: 0,
    truncated: false,
    isolation: "process",
  };
  const state = { stateKept: true, filesPersist: expect.any(Boolean), rolledBack: false };
  expect(outputs).toStrictEqual([
    {
      ...common,
      ...state,
      stdout: "set\n",
      sequence: 1,
      freshInterpreter: true,
      recordSha256: records[0]?.recordSha256,
    },
    { ...common, ...state, value: "42", sequence: 2, freshInterpreter: false, recordSha256: records[1]?.recordSha256 },
  ]);
  expect(seen).toContain(JSON.stringify({ ...outputs[1], sessionSha256: undefined, sequence: undefined }));
});

test("the session opens at the first call, and once, under parallel calls", async () => {
  const tool = newTool();
  const { outputs } = await converse(tool, Array(3).fill({ code: counter }));
  expect(outputs.map(({ value }) => value)).toEqual(["1", "2", "3"]);
  expect(rig.methods()).toEqual(["Describe", "OpenSession", "Run", "Run", "Run"]);
});

test("keys that would collide if joined share nothing", async () => {
  const values = [];
  for (const key of [["a:b", "c"], ["a", "b:c"], '["a","b:c"]', ["a:b", "c"]]) {
    values.push((await converse(newTool({ key }), [{ code: counter }])).outputs[0]?.value);
  }
  expect(values).toEqual(["1", "1", "1", "2"]);
});

test("a failed open is not remembered", async () => {
  const tool = newTool();
  rig.proxy.meddle = on("OpenSession", () => Promise.reject(new Error("cut")));
  expect((await converse(tool, [{ code: counter }])).errors).toMatchObject([refused("environment")]);
  rig.proxy.meddle = inTurn();
  expect((await converse(tool, [{ code: counter }])).outputs).toMatchObject([{ value: "1" }]);
});

test("a session that is gone is opened again, and the model is told", async () => {
  const tool = newTool({ key: "expires" });
  await converse(tool, [{ code: counter }]);
  await (await rig.direct.openSession({ key: "expires" })).close();
  const { outputs } = await converse(tool, [{ code: counter }, { code: counter }]);
  expect(outputs.map(({ value, freshInterpreter, notice }) => [value, freshInterpreter, notice])).toEqual([
    ["1", true, expect.stringContaining("are gone")],
    ["2", false, undefined],
  ]);
});

test("the default floor is kernel, and its refusal says how to meet or lower it", async () => {
  const { errors, seen } = await converse(newTool({ minimumIsolation: undefined }), [{ code: "1" }]);
  expect(errors).toMatchObject([refused("isolation")]);
  expect(seen).toMatch(/Nothing ran: .*stronger provider.*floor of kernel.*minimumIsolation: \\"process\\"/);
  expect(rig.methods()).toEqual(["Describe", "OpenSession"]);
});

test("an answer that fails to verify never reaches the model", async () => {
  rig.proxy.meddle = editRunAnswer(({ result }) => flipByte(result?.stdout?.head));
  const { outputs, errors, seen } = await converse(newTool(), [{ code: "console.log('x' + 'y'.repeat(5))" }]);
  expect(outputs).toEqual([]);
  expect(errors).toMatchObject([unverified("section")]);
  expect(seen).toContain("The code may have run");
  expect(seen).not.toContain("yyyyy");
});

test("long output reaches the model as head and tail, and does not crowd out the error", async () => {
  const code = "console.log('<' + 'x'.repeat(3000000) + '>'); throw new Error('boom')";
  const [output] = (await converse(newTool({ maxOutputBytes: 1000 }), [{ code }])).outputs;
  expect(output).toMatchObject({ outcome: "error", truncated: true, error: expect.stringMatching(/^Error: boom/) });
  const [, head = "", cut, tail = ""] =
    /^(<x+)\n\[\.\.\. (\d+) bytes cut \.\.\.\]\n(x+>\n)$/.exec(`${output?.stdout}`) ?? [];
  expect(head.length + Number(cut) + tail.length).toBe(3_000_003);
  expect(`${head}${tail}${output?.error}`).toHaveLength(1000);
});

test("the tool's timeout applies", async () => {
  const { outputs } = await converse(newTool({ timeoutMs: 100 }), [{ code: endless }]);
  expect(outputs).toMatchObject([{ outcome: "timeout" }]);
});

test("the AI SDK's abort signal interrupts the cell", async () => {
  const stop = new AbortController();
  rig.proxy.meddle = inTurn((call, forward) => {
    stop.abort();
    return forward(call);
  });
  const call = { toolCallId: "call_0", messages: [], abortSignal: stop.signal };
  expect(await wasStopped(newTool().execute?.({ code: endless }, call))).toBe(true);
  expect(rig.methods()).toContain("Interrupt");
});

test("a model cannot set anything but code and language", async () => {
  const inputs = [
    { code: "1", minimumIsolation: "process" },
    { code: "1", language: "cobol" },
    { code: "1", grants: ["crm"] },
    {},
  ];
  expect((await converse(newTool(), inputs)).errors).toHaveLength(4);
  expect(rig.methods()).toEqual(["Describe"]);
});

test("the model is told the daemon's languages, packages and limits from its first step", async () => {
  const { told } = await converse(newTool({ timeoutMs: 1500 }), [{ code: "1" }]);
  expect(told[0]?.languages).toEqual(["javascript", "typescript"]);
  expect(told[0]?.code).toMatch(/Languages: javascript, typescript\.\n.*node:fs.*\nLimits: 1.5 s for a call, 256 MiB/);
  expect(told[0]?.code).not.toContain("host");
  expect(told[1]).toEqual(told[0]);
});

test("a failed Describe does not end the conversation, and the next step asks again", async () => {
  let asked = 0;
  rig.proxy.meddle = on("Describe", (call, forward) => (asked++ ? forward(call) : Promise.reject(new Error("cut"))));
  const { told, outputs } = await converse(newTool(), [{ code: "1" }]);
  expect(told.map(({ code }) => code.includes("Limits: 30 s"))).toEqual([false, true]);
  expect(outputs).toMatchObject([{ value: "1" }]);
});

test("a Describe that hangs is given up", async () => {
  rig.proxy.meddle = on("Describe", () => new Promise(() => {}));
  const error = await failure(describedExecuteCode({ client: rig.client, key: "hangs" }));
  expect(error).toMatchObject({ ...refused("environment"), message: expect.stringContaining("did not describe") });
});

test("making the tool needs no settings", () => {
  const client = new Plimsoll({ url: "not a URL", token: "" });
  expect(newTool({ client, grants: ["crm"] }).description).toContain("sandbox");
});

test.for<object>([
  { key: undefined },
  { key: [] },
  { key: ["user", ""] },
  { minimumIsolaton: "vm" },
  { minimumIsolation: "gvisor" },
  { minimumIsolation: null },
  { grants: "crm" },
  { widenGrants: "false" },
])("the tool cannot be made with %o", (options) => {
  expect(() => newTool(options)).toThrow(/^Nothing ran: .*(key|minimumIsolation|[gG]rants)/);
});
