import { create, toBinary } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { executeCode } from "../src/ai.js";
import { NotDispatchedSchema } from "../src/gen/plimsoll/v1/service_pb.js";
import { Plimsoll } from "../src/index.js";
import { converse } from "./support/converse.js";
import { inTurn, loseAnswer, on, once } from "./support/meddlers.js";
import type { Meddler } from "./support/proxy.js";
import { counter, deferred, endless, failure, mayHaveRun, refused, useRig } from "./support/rig.js";

const rig = useRig();

describe("a restart", () => {
  test.for(["SIGTERM", "SIGKILL"] as const)("by %s is waited out, with the variables kept", async (signal) => {
    const session = await rig.direct.openSession({ key: signal });
    const { record } = await session.run({ code: counter });
    let calls: Promise<unknown> | undefined;
    await rig.daemon.restart(signal, () => {
      const rejoined = rig.direct.openSession({ key: signal, checkpoint: record });
      calls = Promise.all([session.run({ code: counter }), session.records(), rejoined]);
    });
    expect(await calls).toMatchObject([
      { value: "2", state: { freshInterpreter: false } },
      [record, {}],
      { id: session.id },
    ]);
  });

  test("gives a lost result for the call that it cuts off, even after output", async () => {
    const session = await rig.direct.openSession();
    await session.run({ code: counter });
    const started = deferred();
    const call = session.run({ code: `${counter}; ${endless}`, onOutput: started.resolve });
    await started.promise;
    await rig.daemon.restart("SIGKILL");
    expect(await call).toMatchObject({ outcome: "lost", state: { rolledBack: true, stateKept: true } });
    expect(await session.run({ code: counter })).toMatchObject({ value: "2", record: { sequence: 3 } });
  });
});

/** The answer of a daemon that refuses, by default for its environment. */
function refuse(message: string, more: { reason?: string; cause?: string; retryAfterMs?: number } = {}): Meddler {
  return async ({ headers }) => {
    const requestId = headers["plimsoll-request-id"];
    const detail = create(NotDispatchedSchema, { requestId, reason: "environment", ...more });
    const value = Buffer.from(toBinary(NotDispatchedSchema, detail)).toString("base64");
    const body = { code: "unavailable", message, details: [{ type: NotDispatchedSchema.typeName, value }] };
    return Response.json(body, { status: 503 });
  };
}

describe("a daemon that is busy", () => {
  const isBusy = (retryAfterMs: number) => refuse("busy", { reason: "capacity", retryAfterMs });

  test("is asked again as it advises, with or without code", async () => {
    rig.proxy.meddle = once(isBusy(1));
    const session = await rig.client.openSession();
    rig.proxy.meddle = inTurn(isBusy(1), loseAnswer, isBusy(1));
    expect((await session.run({ code: counter })).value).toBe("1");
    rig.proxy.meddle = inTurn(isBusy(1));
    expect((await rig.client.run({ code: "6 * 7" })).value).toBe("42");
    expect(rig.methods()).toEqual(["OpenSession", "OpenSession", ...Array(6).fill("Run")]);
  });

  test.for([
    { advised: 0, options: {} },
    { advised: 3_600_000, options: {} },
    { advised: 1, options: { busyWaitMs: 0 } },
    { advised: 1, options: { reconnectMs: 0 } },
  ])("is not asked again with %j", async ({ advised, options }) => {
    const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, ...options });
    rig.proxy.meddle = isBusy(advised);
    expect(await failure(client.run({ code: "1" }))).toMatchObject(refused("capacity"));
    expect(rig.methods()).toEqual(["Run"]);
  });

  test("is given up on at the bound, or at an abort, and then nothing ran", async () => {
    const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, busyWaitMs: 200 });
    const session = await rig.client.openSession();
    rig.proxy.meddle = on("Run", isBusy(20));
    expect(await failure(client.run({ code: "1" }))).toMatchObject({ ...refused("capacity"), retryAfterMs: 20 });
    rig.proxy.meddle = on("Run", isBusy(30_000));
    const aborted = session.run({ code: "1", signal: AbortSignal.timeout(500) });
    expect(await failure(aborted)).toMatchObject(refused("capacity"));
  });

  test("is waited for by the tool", async () => {
    rig.proxy.meddle = inTurn(isBusy(1), isBusy(1));
    const tool = executeCode({ client: rig.client, key: "busy", minimumIsolation: "process" });
    expect((await converse(tool, [{ code: "6 * 7" }])).outputs).toMatchObject([{ value: "42" }]);
  });
});

test("usage is kept for each end user, after their sessions too", async () => {
  const session = await rig.client.openSession({ user: "ann" });
  await session.run({ code: counter });
  const { total, users } = await rig.client.usage({ user: "ann" });
  expect(users).toMatchObject([
    { user: "ann", sessions: 1, calls: 1, storedBytes: (await session.info()).storedBytes },
  ]);
  expect(total.runningMs).toBeGreaterThan(0);
  await session.close();
  expect((await rig.client.usage()).users).toContainEqual({ ...users[0], sessions: 0, storedBytes: 0 });
});

describe("a daemon that is shutting down", () => {
  const isShuttingDown = refuse("the daemon is stopping", { cause: "shutting_down" });

  test("is asked again, before and after an attempt that ran", async () => {
    const session = await rig.client.openSession();
    rig.proxy.meddle = inTurn(isShuttingDown, loseAnswer, isShuttingDown);
    expect((await session.run({ code: counter })).value).toBe("1");
    expect(rig.methods()).toEqual(["OpenSession", "Run", "Run", "Run", "Run"]);
  });

  test("is believed only if no attempt may have run", async () => {
    const session = await rig.client.openSession();
    rig.proxy.meddle = on("Run", isShuttingDown);
    expect(await failure(session.run({ code: counter }))).toMatchObject(refused("environment"));
    rig.proxy.meddle = inTurn(loseAnswer, ...Array(50).fill(isShuttingDown));
    expect(await failure(session.run({ code: counter }))).toMatchObject(mayHaveRun);
  });

  test("is known by its words if it is the first release's", async () => {
    rig.proxy.meddle = once(refuse("the daemon is shutting down"));
    await rig.client.openSession();
    expect(rig.methods()).toEqual(["OpenSession", "OpenSession"]);
  });

  test("is told from one whose disk is full", async () => {
    const session = await rig.client.openSession();
    rig.proxy.meddle = inTurn(refuse("the disk is full, so another program is shutting down"));
    expect(await failure(session.run({ code: counter }))).toMatchObject(refused("environment"));
  });

  test("is not asked again with reconnectMs 0", async () => {
    const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, reconnectMs: 0 });
    rig.proxy.meddle = isShuttingDown;
    expect(await failure(client.openSession())).toMatchObject(refused("environment"));
    expect(rig.methods()).toEqual(["OpenSession"]);
  });
});

test("the tool names its user, and speaks of no lost variables where there were only files", async () => {
  const key = ["ada", "chat"];
  await (await rig.direct.openSession({ key, user: "ada" })).writeFiles({ "a.txt": "kept" });
  const toolOf = (user: string) => executeCode({ client: rig.client, key, user, minimumIsolation: "process" });
  const { outputs } = await converse(
    toolOf("ada"),
    [{ code: "require('fs').readFileSync('a.txt', 'utf8')" }],
    [{ code: "1" }],
  );
  expect(outputs[0]).toMatchObject({ value: "'kept'", freshInterpreter: true });
  expect(outputs[0]).not.toHaveProperty("notice");
  expect(outputs[1]).not.toHaveProperty("notice");
  expect((await converse(toolOf("bob"), [{ code: "1" }])).errors).toMatchObject([{ nothingRan: true }]);
});
