import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Plimsoll, type RunRecord } from "../src/index.js";
import { chatSandbox } from "../src/trigger.js";
import { startChat, userMessage } from "./support/chat.js";
import { startDaemon } from "./support/daemon.js";
import { changeFirstChunk, inTurn, loseAnswer } from "./support/meddlers.js";
import { counter, deferred, endless, failure, pixel, useRig } from "./support/rig.js";

const rig = useRig();
const newChat = () => ({ chatId: crypto.randomUUID() });
const patiently = { timeout: 30_000 };

test("a second turn has the first one's variables, though the model reuses its tool call ID", async () => {
  const records: RunRecord[] = [];
  const event = newChat();
  const run = startChat({ client: rig.client, onRecord: (record) => records.push(record) }, event);
  const first = await run.call(counter);
  const second = await run.call(counter);
  expect([...first.outputs, ...second.outputs]).toMatchObject([
    { value: "1", freshInterpreter: true, stateKept: true, isolation: "process" },
    { value: "2", freshInterpreter: false },
  ]);
  expect(second.outputs[0]).not.toHaveProperty("notice");
  expect(run.results()).toMatchObject([{ value: { value: "1" } }, { value: { value: "2" } }]);
  expect(await (await run.sandbox.session(event))?.records()).toEqual(records);
  expect(records).toHaveLength(2);

  const { limits } = await rig.direct.describe();
  expect(run.model.doStreamCalls[0]?.tools?.[0]).toMatchObject({
    description: expect.stringMatching(`javascript, typescript.[^]*node:fs[^]*${limits.memoryBytes / 2 ** 20} MiB`),
  });
});

test("variables survive a suspend", async () => {
  const [suspended, release] = [deferred(), deferred()];
  const onChatResume = vi.fn();
  const onChatSuspend = () => {
    suspended.resolve();
    return release.promise;
  };
  const run = startChat({ client: rig.client }, newChat(), {
    idleTimeoutInSeconds: 0.2,
    preloadIdleTimeoutInSeconds: 60,
    onChatSuspend,
    onChatResume,
  });
  await run.call("const kept = 6");
  await suspended.promise;
  const turn = run.call("kept * 7");
  await sleep(50);
  release.resolve();
  expect((await turn).outputs).toMatchObject([{ value: "42" }]);
  expect(onChatResume).toHaveBeenCalled();
});

test("variables survive into a new run, and across a restart of the daemon", async () => {
  const event = newChat();
  const first = startChat({ client: rig.client }, event);
  await first.call("const kept = 6");
  await first.close();

  const snapshot = first.harness.getSnapshot();
  const second = startChat({ client: rig.direct }, { ...event, continuation: true, snapshot });
  const { outputs } = await second.call("kept * 7");
  expect(outputs).toMatchObject([{ value: "42", freshInterpreter: false }]);
  expect(outputs[0]).not.toHaveProperty("notice");
  await rig.daemon.restart("SIGKILL");
  expect((await second.call("kept * 8")).outputs).toMatchObject([{ value: "48", freshInterpreter: false }]);
});

test("a new run learns that its session has gone", async () => {
  const event = newChat();
  const first = startChat({ client: rig.client }, event);
  await first.call("const kept = 6");
  await (await first.sandbox.session(event))?.close();
  await first.close();
  const snapshot = first.harness.getSnapshot();
  const { outputs } = await startChat({ client: rig.client }, { ...event, continuation: true, snapshot }).call("1");
  expect(outputs[0]?.notice).toContain("variables and files of earlier calls are gone");
});

test.each(["the same run", "a new run"])("stop keeps the state, and in %s the model is told once", async (where) => {
  const event = newChat();
  const onRecord = vi.fn();
  let run = startChat({ client: rig.client, onRecord }, event);
  await run.call("let progress = 0");
  const stopped = run.call(`progress = 5; ${endless}`);
  await vi.waitFor(() => expect(JSON.stringify(run.harness.allChunks)).toContain("started\\n"), patiently);
  await run.harness.sendStop();
  await stopped;
  await vi.waitFor(() => expect(onRecord).toHaveBeenCalledTimes(2), patiently);
  if (where === "a new run") {
    await run.close();
    run = startChat({ client: rig.client }, { ...event, continuation: true, snapshot: run.harness.getSnapshot() });
  }

  const { outputs } = await run.call("progress", "progress + 1");
  expect(outputs).toMatchObject([{ value: "5" }, { value: "6" }]);
  expect(outputs[0]?.notice).toMatch(/no result in your history: "progress = 5;.*interrupted\. What it had done.*kept/);
  expect(outputs[1]).not.toHaveProperty("notice");
  expect((await run.call("1")).outputs[0]).not.toHaveProperty("notice");
});

test.each([true, false])("a call waits for approval, and runs only if it is given: %s", async (approved) => {
  const run = startChat({ client: rig.client, needsApproval: ({ code }) => code === counter }, newChat());
  const { chunks, outputs } = await run.call(counter);
  expect([outputs, rig.methods().filter((name) => name.startsWith("Run"))]).toEqual([[], []]);

  const id = chunks.find((chunk) => chunk.type === "start")?.messageId ?? "";
  const request = chunks.find((chunk) => chunk.type === "tool-approval-request");
  const approval = { id: request?.approvalId ?? "", approved };
  await run.send({
    id,
    role: "assistant",
    parts: [{ type: "tool-executeCode", toolCallId: "call_0", state: "approval-responded", input: {}, approval }],
  });
  const after = await run.call("globalThis.runs ?? 0");
  expect(after.outputs).toMatchObject([{ value: approved ? "1" : "0" }]);
  expect(after.outputs[0]).not.toHaveProperty("notice");
});

test("parallel calls run in order, even if the user is slow to verify", async () => {
  const waits = [0, 150, 100, 50];
  const user = () => sleep(waits.shift()).then(() => "ann");
  const { outputs } = await startChat({ client: rig.client, user }, newChat()).call(
    "await new Promise((done) => setTimeout(done, 100)); const order = [1]",
    "order.push(2)",
    "order.push(3); order.join()",
  );
  expect(outputs.at(-1)).toMatchObject({ value: "'1,2,3'", sequence: 3 });
});

test("a lost answer is fetched, and the code is not run again", async () => {
  rig.proxy.meddle = inTurn(loseAnswer);
  const { outputs } = await startChat({ client: rig.client }, newChat()).call(counter, counter);
  expect(outputs).toMatchObject([{ value: "1" }, { value: "2" }]);
  expect(rig.methods().filter((name) => name.startsWith("Run"))).toHaveLength(3);
});

test("20 MB of output streams in a few transient deltas, and the model gets both ends", async () => {
  const run = startChat({ client: rig.client }, newChat());
  const { chunks, deltas, outputs } = await run.call(
    `console.log("first"); for (let i = 0; i < 20000; i++) console.log("\\x01".repeat(999)); console.log("last")`,
  );
  expect(outputs).toMatchObject([{ truncated: true, stdout: expect.stringMatching(/^first\n.*cut.*\nlast\n$/s) }]);
  expect(outputs[0]?.stdout?.length).toBeLessThan(16_500);
  expect(deltas[0]).toMatchObject({ toolCallId: "call_0", stream: "stdout", text: expect.stringMatching(/^first\n/) });
  expect(deltas.at(-1)?.cut).toBe(true);
  expect(deltas.length).toBeLessThan(500);
  expect(chunks.filter((chunk) => "transient" in chunk && chunk.transient)).toHaveLength(deltas.length);
  await run.close();
  expect(JSON.stringify(run.harness.getSnapshot())).not.toContain("data-plimsoll-output");
});

test("no budget takes a result past the chunk limit", async () => {
  const run = startChat({ client: rig.client, maxOutputBytes: 2 ** 31 }, newChat());
  const { outputs } = await run.call(`console.log("\\x01".repeat(900000)); display("x".repeat(600000), "a/b")`);
  expect(outputs).toMatchObject([{ outcome: "ok", truncated: true }]);
});

test("a figure reaches the model as an image in every later turn, and a false one does not", async () => {
  const run = startChat({ client: rig.client }, newChat());
  await run.call(
    `display(Buffer.from("${pixel}", "base64"), "image/png"); display("no picture".repeat(9), "image/png")`,
  );
  await run.call(`display("a table", "text/plain")`);
  const [figure, table] = run.results();
  expect(figure).toMatchObject({
    type: "content",
    value: [{ type: "text" }, { type: expect.stringMatching(/^(image|file)/), mediaType: "image/png" }],
  });
  expect(JSON.stringify(figure).split(pixel)).toHaveLength(2);
  expect(table).toMatchObject({ type: "json", value: { displayed: "a table" } });
});

test("a large display goes by reference, which only its own chat and user can follow", async () => {
  const event = newChat();
  const run = startChat({ client: rig.client }, event);
  const [output] = (await run.call(`display(new Uint8Array(3e6).fill(7), "application/pdf")`)).outputs;
  await run.close();
  if (!output) throw new Error("there is no output");
  expect(output.displays).toStrictEqual([{ mimeType: "application/pdf", bytes: 3e6 }]);

  const server = (user: string) => chatSandbox({ client: rig.direct, user: () => user });
  const { displays } = await server("ann").fetchResult(event, output);
  expect(Buffer.alloc(3e6, 7).equals(displays[0]?.data ?? Buffer.of())).toBe(true);
  for (const fetching of [
    () => server("bob").fetchResult(event, output),
    () => server("ann").fetchResult(newChat(), output),
  ]) {
    expect(await failure(fetching())).toMatchObject({ code: "session_not_found" });
  }
  await failure(server("ann").fetchResult(event, { ...output, recordSha256: "0".repeat(64) }));
});

test("approval is asked about the code that will run, and not about its fence", async () => {
  const run = startChat({ client: rig.client, needsApproval: ({ language }) => language === "typescript" }, newChat());
  const { chunks, outputs } = await run.call("```ts\n1\n```");
  expect([chunks.some(({ type }) => type === "tool-approval-request"), outputs]).toEqual([true, []]);
});

test("chats, users, environments and projects share nothing", async () => {
  const event = newChat();
  const visit = async (user: string, run: object) => {
    const chat = startChat({ client: rig.client, user: () => user }, { ...event, ...run });
    const { outputs } = await chat.call(counter);
    await chat.close();
    return outputs[0]?.value;
  };
  const seen = [
    await visit("ann", {}),
    await visit("bob", {}),
    await visit("ann", newChat()),
    await visit("ann", { taskContext: { ctx: { environment: { id: "other" } } } }),
    await visit("ann", { taskContext: { ctx: { project: { ref: "other" } } } }),
    await visit("ann", {}),
  ];
  expect(seen).toEqual(["1", "1", "1", "1", "1", "2"]);
});

test.each([() => undefined, () => "", () => Promise.reject(new Error("postgres://secret"))])(
  "nothing runs for a user who is not verified: %s",
  async (user) => {
    const { errors } = await startChat({ client: rig.client, user }, newChat()).call("1");
    expect(errors).toEqual(["Nothing ran: the application could not verify this chat's user"]);
    expect(rig.methods()).toEqual(["Describe"]);
  },
);

test("the default floor refuses wasm", async () => {
  const { errors, outputs } = await startChat({ client: rig.client, minimumIsolation: undefined }, newChat()).call("1");
  expect([errors, outputs]).toEqual([[expect.stringMatching(/^Nothing ran: .*kernel/)], []]);
});

test("a tampered answer never reaches the model as a result", async () => {
  rig.proxy.meddle = inTurn(changeFirstChunk);
  const onRecord = vi.fn();
  const run = startChat({ client: rig.client, onRecord }, newChat());
  const { errors, outputs } = await run.call("console.log(600 + 54321)");
  expect([errors, outputs]).toEqual([[expect.stringMatching(/^The code may have run: the answer failed/)], []]);
  expect(JSON.stringify(run.results())).not.toContain("4921");
  expect(onRecord).not.toHaveBeenCalled();
});

test("a failing onRecord withholds the result", async () => {
  const onRecord = () => Promise.reject(new Error("postgres://secret"));
  const { errors } = await startChat({ client: rig.client, onRecord }, newChat()).call("1");
  expect(errors).toEqual([expect.stringMatching(/^The code may have run: .*onRecord failed$/)]);
});

test("with no settings the agent still starts, and a call says what is missing", async () => {
  vi.stubEnv("PLIMSOLL_TOKEN", "");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await startChat({}, newChat()).call("1")).errors).toEqual([expect.stringContaining("set PLIMSOLL_TOKEN")]);
});

// In CI a missing engine is a failure.
test.skipIf(!process.env.DOCKER_HOST && !process.env.CI)(
  "under gVisor, a CSV goes in and a chart comes out",
  { timeout: 300_000 },
  async () => {
    const { url, token, stop } = await startDaemon({ SANDBOX_PROVIDER: "docker", SANDBOX_DOCKER_RUNTIME: "runsc" });
    const event = newChat();
    const client = new Plimsoll({ url, token });
    onTestFinished(async () => {
      for (const { id } of await client.sessions()) await (await client.session(id)).close();
      await stop();
    });
    const run = startChat({ client, minimumIsolation: undefined, timeoutMs: 120_000 }, event);
    const { outputs } = await run.send(
      userMessage({ type: "file", mediaType: "text/csv", filename: "sales.csv", url: "data:;base64,bgoxCjIK" }),
      [{ language: "python", code: "import pandas as pd\ndf = pd.read_csv('sales.csv')\ndf.plot()\nint(df.n.sum())" }],
    );
    expect(outputs).toMatchObject([{ value: "3", isolation: "kernel", displays: [{ image: true }] }]);
    expect(run.results()).toMatchObject([{ value: [{ type: "text" }, { mediaType: "image/png" }] }]);
  },
);
