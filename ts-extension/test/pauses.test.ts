import { expect, test, vi } from "vitest";
import { RunRequestSchema } from "../src/gen/plimsoll/v1/run_pb.js";
import { claimPause, isPaused, resume, runPausable, runWithTools, ToolError } from "../src/index.js";
import { refundRoute, useApiRig } from "./support/api.js";
import { editRequest, editRunAnswer, flipByte, inTurn, loseAnswer } from "./support/meddlers.js";
import { deferred, failure, mayHaveRun, refused, unverified } from "./support/rig.js";

const { rig, received } = useApiRig({ PLIMSOLL_MAX_FILE_BYTES: "1MiB" }, [refundRoute]);
const open = () => rig.client.openSession({ grants: ["crm"] });
const double = (input: unknown) => Object(input).n * 2;
const caught = (call: string) => `await ${call}.catch((error) => [error.name, error.code, error.message].join())`;

test("a raw pause is verified, outlives the daemon, and is resumed by another client", async () => {
  const session = await open();
  const code =
    "let runs = 1; const [a] = await Promise.all([tools.double({ n: 2 }), host.post('/refunds', { id: 7 })]); a + runs";
  const paused = await runPausable(session, { code, tools: ["double"] });
  expect(isPaused(paused)).toBe(true);
  expect(paused.pending).toMatchObject([
    { id: "1", tool: "double", input: '{"n":2}' },
    { id: "2", approval: { grant: "crm", method: "POST", path: "/refunds" } },
  ]);
  expect(await failure(session.run({ code: "1" }))).toMatchObject({ ...refused("request"), code: "paused" });
  await rig.daemon.restart("SIGKILL");

  const other = await rig.direct.session(session.id);
  expect((await other.info()).pause).toMatchObject({ sequence: 1, grants: ["crm"], claimed: false });
  expect([await claimPause(other, 1), await claimPause(session, 1)]).toEqual([true, false]);
  const answers = [
    { id: "1", output: "4" },
    { id: "2", approved: true },
  ];
  expect(await resume(other, { sequence: 1, answers })).toMatchObject({ outcome: "ok", value: "5" });
  expect(await failure(resume(session, { sequence: 1, answers }))).toMatchObject({ code: "pause_not_found" });
  expect(received).toEqual(['POST /refunds {"id":7}']);
  expect((await session.callAt(2)).request.resume).toEqual({ cancel: false, answers });
});

test("a cell's results are joined, and calls made together are one pause", async () => {
  const ids: string[] = [];
  const live: string[] = [];
  const result = await runWithTools(await open(), {
    code: `console.log("a"); require("fs").writeFileSync("one", ""); await host.get("/orders");
      const all = await Promise.all([1, 2, 3].map((n) => tools.double({ n })));
      console.log("b"); require("fs").writeFileSync("two", ""); await host.get("/orders");
      await tools["no-result"]() ?? all.join()`,
    tools: { double: (input, { id }) => ids.push(id) && double(input), "no-result": () => {} },
    onOutput: ({ text }) => live.push(text),
  });
  expect(result).toMatchObject({
    value: "'2,4,6'",
    stdout: "a\nb\n",
    files: [{ path: "one" }, { path: "two" }],
    callsTotal: 2,
    state: { freshInterpreter: true },
    results: [{ outcome: "paused" }, { outcome: "paused" }, { outcome: "ok" }],
  });
  expect([new Set(ids).size, live.join("")]).toEqual([3, "a\nb\n"]);
});

test("joined output has one cut, with the true count", async () => {
  const { outputBytes } = (await rig.direct.describe()).limits;
  const long = `console.log("x".repeat(${2 * outputBytes}))`;
  const code = `console.log("first"); await tools.t(); ${long}; await tools.t(); ${long}; await tools.t(); console.log("last")`;
  const { stdout, raw } = await runWithTools(await open(), { code, tools: { t: () => 1 } });
  expect(stdout).toMatch(/^first\nx+\n\[\.\.\. \d+ bytes cut \.\.\.\]\nx+\nlast\n$/);
  expect(raw.stdout.totalBytes).toBe(4 * outputBytes + 13);
});

test.each([
  ["a ToolError", "{}", () => Promise.reject(new ToolError("no such order")), "no such order"],
  ["another error", "{}", () => Promise.reject(new Error("postgres://secret")), "the tool failed'"],
  ["a result that is not JSON", "{}", () => 1n, "the tool ran, but its result cannot be written"],
  [
    "a result that is too large",
    "{}",
    () => "x".repeat(2 ** 21),
    "the tool ran, but its result could not be delivered",
  ],
  ["__proto__", `JSON.parse('{"a":{"__proto__":{"admin":true}}}')`, () => "ran", "key named __proto__"],
  ["a 64-bit number", "{ id: 2n ** 60n + 1n }", () => "ran", "give it as a string"],
])("the code can catch %s", async (_, input, t, want) => {
  const { value } = await runWithTools(await open(), { code: caught(`tools.t(${input})`), tools: { t } });
  expect(value).toMatch(/^'ToolError,tool,tools\.t: /);
  expect(value).toContain(want);
});

test("onToolError gets the error that the code is not shown", async () => {
  const [error, onToolError] = [new Error("secret"), vi.fn()];
  await runWithTools(await open(), { code: "await tools.t()", tools: { t: () => Promise.reject(error) }, onToolError });
  expect(onToolError).toHaveBeenCalledExactlyOnceWith(error, { id: "1", tool: "t", input: "{}" });
});

test("only what approve says true to is done, and without it nothing is", async () => {
  const run = vi.fn(double);
  const tools = { refund: { run, needsApproval: (input: unknown) => Object(input).n > 1 } };
  const code = `const calls = [1, 2, 3].map((n) => tools.refund({ n })).concat(host.post("/refunds", "x"));
    (await Promise.allSettled(calls)).map(({ reason }) => reason?.code ?? "done").join()`;
  const session = await open();
  expect((await runWithTools(session, { code, tools })).value).toBe("'done,denied,denied,denied'");
  expect([run.mock.calls.length, received]).toEqual([1, []]);
  const { value } = await runWithTools(session, { code, tools, approve: ({ id }) => id !== "2" });
  expect([value, run.mock.calls.length, received]).toEqual(["'done,denied,done,done'", 3, ["POST /refunds x"]]);
});

test("if approve throws, no tool runs and the session is free again", async () => {
  const [session, t] = [await open(), vi.fn()];
  const code = "await Promise.all([tools.t(), host.post('/refunds', 'x')])";
  const error = await failure(runWithTools(session, { code, tools: { t }, approve: () => Promise.reject("secret") }));
  expect(error).toMatchObject({
    ...mayHaveRun,
    message: expect.stringMatching(/was cancelled: the application failed/),
  });
  expect([t.mock.calls, (await session.run({ code: "1" })).value]).toEqual([[], "1"]);
});

test("a stop cancels the cell, though its tool never returns", async () => {
  const [session, stop] = [await open(), new AbortController()];
  const t = vi.fn((_, { signal }) => new Promise(() => stop.abort(signal)));
  const result = await runWithTools(session, {
    code: "var n = 1; await tools.t(); n = 2",
    tools: { t },
    signal: stop.signal,
  });
  expect([result.outcome, t.mock.calls[0]?.[1].signal.aborted]).toEqual(["interrupted", true]);
  expect((await session.run({ code: "n" })).value).toBe("1");
});

test("a tool runs once though answers are lost and the daemon is killed while it runs", async () => {
  rig.proxy.meddle = inTurn(loseAnswer, (call, forward) => forward(call), loseAnswer);
  const t = vi.fn(() => rig.daemon.restart("SIGKILL").then(() => 6));
  const { value } = await runWithTools(await open(), { code: "7 * await tools.t()", tools: { t } });
  expect([value, t.mock.calls.length]).toEqual(["42", 1]);
});

test("a pause that someone else has claimed runs no tool", async () => {
  const [session, asked, claimed, run] = [await open(), deferred(), deferred(), vi.fn()];
  const approve = () => {
    asked.resolve();
    return claimed.promise.then(() => true);
  };
  const cell = failure(
    runWithTools(session, { code: "await tools.t()", tools: { t: { run, needsApproval: true } }, approve }),
  );
  await asked.promise;
  await claimPause(await rig.direct.session(session.id), 1);
  claimed.resolve();
  expect([(await cell).message, run.mock.calls]).toEqual([expect.stringContaining("another worker"), []]);
});

test("a pending call that was changed on its way is never acted on", async () => {
  const [t, approve] = [vi.fn(), vi.fn()];
  rig.proxy.meddle = editRunAnswer(({ result }) => flipByte(result?.pending[1]?.approval?.body));
  const code = "await Promise.all([tools.t(), host.post('/refunds', 'x')])";
  expect(await failure(runWithTools(await open(), { code, tools: { t }, approve }))).toMatchObject(
    unverified("section"),
  );
  expect([t.mock.calls, approve.mock.calls]).toEqual([[], []]);
});

test("an answer that was changed on its way fails verification", async () => {
  const session = await open();
  await runPausable(session, { code: "await tools.t()", tools: ["t"] });
  rig.proxy.meddle = editRequest(RunRequestSchema, ({ payload }) => {
    Object(payload.value).answers[0].answer.value = "2";
  });
  const error = await failure(resume(session, { sequence: 1, answers: [{ id: "1", output: "1" }] }));
  expect(error).toMatchObject(unverified("section"));
});

test("a resume needs the user to have the cell's grants still, and a cancel does not", async () => {
  let grants = ["crm"];
  const session = await rig.client.openSession({ user: "ann", grants: () => grants });
  await runPausable(session, { code: "await host.post('/refunds', 'x')" });
  grants = [];
  const answers = [{ id: "1", approved: true }];
  expect(await failure(resume(session, { sequence: 1, answers }))).toMatchObject(refused("permission"));
  expect([(await resume(session, { sequence: 1, cancel: true })).outcome, received]).toEqual(["interrupted", []]);
});

test.each([
  [{ tools: { "two words": double } }, "needs a name"],
  [{ tools: { toString: double } }, "another name"],
  [{ tools: { t: {} } }, "must be a function"],
  [{ tools: [double] }, "must be an object"],
  [{ aprove: () => true }, "unknown option"],
])("bad options are refused: %j", async (options, want) => {
  const error = await failure(runWithTools(await open(), { code: "1", ...(options as object) }));
  expect(error).toMatchObject({ ...refused("request"), message: expect.stringContaining(want) });
});
