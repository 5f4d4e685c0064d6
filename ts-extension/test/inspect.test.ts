import { describe, expect, test } from "vitest";
import type { Origin } from "../src/gen/plimsoll/v1/record_pb.js";
import { RunRequestSchema } from "../src/gen/plimsoll/v1/run_pb.js";
import * as pb from "../src/gen/plimsoll/v1/session_pb.js";
import { forkAt, Plimsoll, rewind, storeVariables } from "../src/index.js";
import { editAnswer, editRequest, loseAnswer, on } from "./support/meddlers.js";
import { counter, deferred, endless, failure, refused, unverified, useRig } from "./support/rig.js";

const rig = useRig();

const caught = (check: string) => ({ ...unverified(check), nothingRan: true });

/** A session in which another worker has made three calls. */
async function behind() {
  const key = crypto.randomUUID();
  const mine = await rig.client.openSession({ key });
  const theirs = await rig.direct.openSession({ key });
  const run = () => theirs.run({ code: counter });
  return { key, mine, results: [await run(), await run(), await run()] as const };
}

describe("an earlier state", () => {
  test("is rewound to, in a call that joins the chain", async () => {
    const { mine } = await behind();
    const result = await rewind(mine, { toSequence: 1 });
    expect(result).toMatchObject({ outcome: "ok", state: { stateKept: true }, record: { sequence: 4 } });
    expect((await mine.run({ code: counter })).value).toBe("2");
    expect((await mine.callAt(4)).request.rewind).toEqual({ toSequence: 1, allowFilesOnly: false });
    expect(await storeVariables(mine)).toEqual({ sequence: 5, exact: true });
    expect((await mine.info()).earlierStates).toEqual([0, 1, 2, 3, 4].map((sequence) => ({ sequence, exact: true })));
    expect((await rig.client.describe()).earlierStates).toBe(20);
    expect(await failure(rewind(mine, { toSequence: 9 }))).toMatchObject({
      ...refused("request"),
      code: "state_not_found",
    });
  });

  test.each([{}, { toSequence: -1 }, { toSequence: "1" }, { toSequence: 1, filesOnly: true }])(
    "is not named by %o",
    async (options) => {
      const { mine } = await behind();
      expect(await failure(rewind(mine, options as never))).toMatchObject(refused("request"));
      expect(rig.methods()).not.toContain("Run");
    },
  );

  test("must be named on the wire too", async () => {
    const { mine } = await behind();
    const forget = editRequest(RunRequestSchema, ({ payload }) =>
      Object.assign(payload.value ?? {}, { toSequence: undefined }),
    );
    rig.proxy.meddle = on("Run", forget);
    expect((await failure(rewind(mine, { toSequence: 1 }))).message).toMatch(/Nothing ran.*needs the sequence/);
  });

  test.each([0, 1, 3])("is forked at record %d, and at no other", async (sequence) => {
    const { mine } = await behind();
    const fork = await forkAt(mine, sequence);
    expect(await fork.run({ code: counter })).toMatchObject({
      value: `${sequence + 1}`,
      record: { origin: { sequence } },
    });
    await mine.run({ code: "1" });
    for (const meddle of [
      editRequest(pb.ForkSessionRequestSchema, (request) => Object.assign(request, { atSequence: 2n })),
      editAnswer(pb.ForkSessionResponseSchema, ({ session }) =>
        Object.assign(session?.origin ?? {}, { recordSha256: "0" }),
      ),
    ]) {
      rig.proxy.meddle = on("ForkSession", meddle);
      expect(await failure(forkAt(mine, sequence))).toMatchObject(caught("chain"));
    }
  });
});

describe("a fork", () => {
  test("has the variables, is independent and names its origin", async () => {
    const { mine, results } = await behind();
    const fork = await mine.fork(["a", "copy"]);
    const { sessionSha256, recordSha256 } = results[2].record;
    const origin = { sessionSha256, sequence: 3, recordSha256 };
    expect([fork.interpreterCopied, mine.interpreterCopied]).toEqual([true, false]);
    expect(await fork.run({ code: counter })).toMatchObject({ value: "4", record: { sequence: 1, origin } });
    expect((await mine.run({ code: "runs" })).value).toBe("3");
    expect(await fork.info()).toMatchObject({ id: fork.id, key: ["a", "copy"], sequence: 1, origin });
    expect((await (await rig.client.session(fork.id)).run({ code: counter })).value).toBe("5");
    expect(await failure(mine.fork(["a", "copy"]))).toMatchObject(refused("request"));
  });

  test.for<Partial<Pick<Origin, "sessionSha256" | "recordSha256" | "sequence">>>([
    { sessionSha256: "0" },
    { recordSha256: "0" },
    { sequence: 4n },
  ])("whose origin is changed to %o is caught", async (change) => {
    const { mine } = await behind();
    const edit = editAnswer(pb.ForkSessionResponseSchema, ({ session }) =>
      Object.assign(session?.origin ?? {}, change),
    );
    rig.proxy.meddle = on("ForkSession", edit);
    expect(await failure(mine.fork())).toMatchObject(caught("chain"));
  });

  test("that is an older copy is caught by its first record", async () => {
    const { mine } = await behind();
    const { id: sessionId } = await mine.fork();
    await mine.run({ code: counter });
    rig.proxy.meddle = on(
      "ForkSession",
      editAnswer(pb.ForkSessionResponseSchema, (answer) => {
        for (const part of [answer, answer.session ?? {}]) Object.assign(part, { sessionId });
      }),
    );
    expect(await failure((await mine.fork()).run({ code: "1" }))).toMatchObject(unverified("chain"));
  });

  test("whose answer is lost is not made twice", async () => {
    const session = await rig.client.openSession({ user: "forks" });
    rig.proxy.meddle = on("ForkSession", loseAnswer);
    expect(await failure(session.fork())).toMatchObject(refused("environment"));
    expect(await rig.client.sessions({ user: "forks" })).toHaveLength(2);
  });
});

describe("a past call", () => {
  test("is found by its place or its ID", async () => {
    const { mine, results } = await behind();
    const request = { code: counter, language: "javascript", files: {}, grants: [] };
    expect(await mine.callAt(3)).toEqual({ request, result: results[2] });
    expect(await mine.call(results[0].requestId)).toEqual({ request, result: results[0] });
    expect(await failure(mine.call("unknown"))).toMatchObject({ ...refused("request"), code: "call_not_found" });
  });

  test("that was changed or swapped is caught", async () => {
    const { mine } = await behind();
    const change = editAnswer(pb.GetCallResponseSchema, ({ request }) => request?.grants.push("crm"));
    rig.proxy.meddle = on("GetCall", change);
    expect(await failure(mine.callAt(1))).toMatchObject(caught("section"));
    const swap = editRequest(pb.GetCallRequestSchema, ({ call }) => Object.assign(call, { value: 2n }));
    rig.proxy.meddle = on("GetCall", swap);
    expect(await failure(mine.callAt(1))).toMatchObject(caught("request_id"));
  });
});

describe("rejoining", () => {
  test("checks the links since the checkpoint, or else all of them", async () => {
    const { key, results } = await behind();
    const dropFirst = editAnswer(pb.ListRecordsResponseSchema, (page) => {
      page.records = page.records.filter(({ sequence }) => sequence > 1n);
    });
    rig.proxy.meddle = on("ListRecords", dropFirst);
    expect((await rig.client.openSession({ key, checkpoint: results[0].record })).created).toBe(false);
    expect(await failure(rig.client.openSession({ key }))).toMatchObject(caught("chain"));
  });

  test("fails if the chain does not go through the checkpoint", async () => {
    const { key, mine, results } = await behind();
    const { record } = results[2];
    for (const change of [{ sequence: 4 }, { sequence: 2 }, { recordSha256: "0" }, { sessionSha256: "0" }]) {
      const checkpoint = { ...record, ...change };
      expect(await failure(rig.client.openSession({ key, checkpoint }))).toMatchObject(caught("chain"));
      expect(await failure(rig.client.session(mine.id, { checkpoint }))).toMatchObject(caught("chain"));
    }
  });
});

test("sessions are listed across pages", async () => {
  const opened = await Promise.all(
    [1, 2, 3].map((n) => rig.direct.openSession({ key: ["list", `${n}`], user: "list" })),
  );
  const onePerPage = editRequest(pb.ListSessionsRequestSchema, (request) => Object.assign(request, { limit: 1 }));
  rig.proxy.meddle = on("ListSessions", onePerPage);
  expect((await rig.client.sessions({ user: "list" })).map(({ id }) => id)).toEqual(opened.map(({ id }) => id).sort());
  expect(await rig.client.sessions({ key: ["list", "2"] })).toMatchObject([{ id: opened[1]?.id, user: "list" }]);
  expect(await failure(rig.client.sessions({ user: "" }))).toMatchObject(refused("request"));
  expect(await rig.client.describe()).toMatchObject({
    durable: true,
    snapshots: true,
    limits: { sleepAfterMs: 300_000 },
  });
});

test("closeUserSessions deletes one end user's sessions and forks, stops their cells, and is not for a page", async () => {
  const session = await rig.direct.openSession({ user: "leaver" });
  await session.fork();
  const other = await rig.direct.openSession({ user: "stayer" });
  const page = new Plimsoll({ url: rig.daemon.url, token: (await session.mintToken()).token });
  expect(await failure(page.closeUserSessions("leaver"))).toMatchObject(refused("permission"));
  for (const user of ["", undefined]) {
    expect(await failure(rig.direct.closeUserSessions(user as string))).toMatchObject(refused("request"));
  }

  const started = deferred();
  const running = session.run({ code: endless, onOutput: started.resolve }).catch(() => {});
  await started.promise;
  expect(await rig.direct.closeUserSessions("leaver")).toBe(2);
  await running;
  expect(await rig.direct.sessions({ user: "leaver" })).toEqual([]);
  expect(await rig.direct.closeUserSessions("leaver")).toBe(0);
  expect((await other.run({ code: "1" })).value).toBe("1");
});
