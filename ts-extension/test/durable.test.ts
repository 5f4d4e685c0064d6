import { create, toBinary } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { executeCode } from "../src/ai.js";
import { NotDispatchedSchema } from "../src/gen/plimsoll/v1/service_pb.js";
import { Plimsoll } from "../src/index.js";
import { converse } from "./support/converse.js";
import { inTurn, loseAnswer, on } from "./support/meddlers.js";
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

/** The answer of a daemon that refuses for its environment. */
function refuse(message: string): Meddler {
  return async ({ headers }) => {
    const detail = create(NotDispatchedSchema, { requestId: headers["plimsoll-request-id"], reason: "environment" });
    const value = Buffer.from(toBinary(NotDispatchedSchema, detail)).toString("base64");
    const body = { code: "unavailable", message, details: [{ type: NotDispatchedSchema.typeName, value }] };
    return Response.json(body, { status: 503 });
  };
}

describe("a daemon that is shutting down", () => {
  const isShuttingDown = refuse("the daemon is shutting down");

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

  test("is told from one whose disk is full", async () => {
    const session = await rig.client.openSession();
    rig.proxy.meddle = inTurn(refuse("the disk is full"));
    expect(await failure(session.run({ code: counter }))).toMatchObject(refused("environment"));
  });

  test("is not asked again with reconnectMs 0", async () => {
    const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, reconnectMs: 0 });
    rig.proxy.meddle = isShuttingDown;
    expect(await failure(client.openSession())).toMatchObject(refused("environment"));
    expect(rig.methods()).toEqual(["OpenSession"]);
  });
});

test("the tool names its user, and says when only the files were kept", async () => {
  const key = ["ada", "chat"];
  await (await rig.direct.openSession({ key, user: "ada" })).writeFiles({ "a.txt": "kept" });
  const toolOf = (user: string) => executeCode({ client: rig.client, key, user, minimumIsolation: "process" });
  const { outputs } = await converse(
    toolOf("ada"),
    [{ code: "require('fs').readFileSync('a.txt', 'utf8')" }],
    [{ code: "1" }],
  );
  expect(outputs[0]).toMatchObject({
    value: expect.stringContaining("kept"),
    notice: expect.stringContaining("files were kept"),
  });
  expect(outputs[1]).not.toHaveProperty("notice");
  expect((await converse(toolOf("bob"), [{ code: "1" }])).errors).toMatchObject([{ nothingRan: true }]);
});
