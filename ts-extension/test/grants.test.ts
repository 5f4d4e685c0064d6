import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { type BrokeredCall, type Result, RunRequestSchema } from "../src/gen/plimsoll/v1/run_pb.js";
import { OpenSessionRequestSchema } from "../src/gen/plimsoll/v1/session_pb.js";
import { declarations, secret, useApiRig } from "./support/api.js";
import { editRequest, editRunAnswer, inTurn, loseAnswer } from "./support/meddlers.js";
import { failure, refused, unverified } from "./support/rig.js";

const { rig, received } = useApiRig();
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
const post = "await host.post('/orders/1', { n: 1 })";
const invoices = "await host.get('/invoices')";

test("describe lists the caller's grants", async () => {
  const { grants } = await rig.client.describe();
  expect(grants.find(({ name }) => name === "crm")).toStrictEqual({
    name: "crm",
    description: "The shop's orders.",
    allowInSessions: true,
    routes: ["GET /orders?page", "POST /orders/{id}", "POST /hang"],
    declarations,
  });
  expect(grants.find(({ name }) => name === "once")?.allowInSessions).toBe(false);
});

test("a result lists allowed and refused calls as plain JSON", async () => {
  const result = await rig.client.run({ code: `${post}; ${invoices}`, grants: ["crm"] });
  expect(received).toEqual(['POST /orders/1 {"n":1}']);
  expect(result).toMatchObject({ outcome: "error", callsTotal: 2 });
  expect(result.calls[0]).toStrictEqual({
    grant: "crm",
    method: "POST",
    path: "/orders/1",
    status: 201,
    sent: true,
    changes: true,
    requestSha256: sha256('POST /orders/1\n{"n":1}'),
    responseSha256: sha256('["/orders/1"]'),
  });
  expect(result.calls[1]).toMatchObject({ path: "/invoices", status: 0, sent: false, problem: expect.any(String) });
  expect(JSON.parse(JSON.stringify(result)).calls).toStrictEqual(result.calls);
  expect(JSON.stringify(result)).not.toContain(secret);
});

test("a grant that does not exist, or does not allow sessions, is refused", async () => {
  expect(await failure(rig.client.run({ code: "1", grants: ["other"] }))).toMatchObject(refused("permission"));
  expect(await failure(rig.client.openSession({ grants: ["once"] }))).toMatchObject(refused("permission"));
});

describe("a session", () => {
  test("names its grants in each call, unless the call has its own list", async () => {
    const session = await rig.client.openSession({ grants: ["crm", "billing", "crm"] });
    expect(session.grants).toEqual(["billing", "crm"]);
    const outcomes = [];
    for (const grants of [undefined, [], ["crm"], ["billing"]]) {
      outcomes.push((await session.run({ code: invoices, grants })).outcome);
    }
    expect(outcomes).toEqual(["ok", "error", "error", "ok"]);
    expect(received).toHaveLength(2);
    expect(await failure(session.run({ code: "1", grants: ["once"] }))).toMatchObject(refused("permission"));
    const { record } = await session.writeFiles({ a: "a" });
    expect(record.sections.map(({ name }) => name)).not.toContain("request.grants");
  });

  test("is widened only on request, which keeps its files and not its variables", async () => {
    const key = "widened";
    await (await rig.client.openSession({ key, grants: ["crm"] })).run({ code: "var n = 1", files: { a: "kept" } });
    const grants = ["crm", "billing"];
    expect(await failure(rig.client.openSession({ key, grants }))).toMatchObject({ name: "NotDispatchedError" });
    const session = await rig.client.openSession({ key, grants, widenGrants: true });
    expect(await session.run({ code: `${invoices}; typeof n + require('fs').readFileSync('a')` })).toMatchObject({
      value: expect.stringContaining("undefinedkept"),
      state: { freshInterpreter: true },
    });
  });

  test("that has more than was asked for does not name the rest", async () => {
    await rig.direct.openSession({ key: "more", grants: ["billing"] });
    const session = await rig.client.openSession({ key: "more", grants: ["crm"], widenGrants: true });
    expect(session.grants).toEqual(["billing", "crm"]);
    expect((await session.run({ code: invoices })).outcome).toBe("error");
    expect(received).toEqual([]);
  });

  test("makes a call once when its answer is lost", async () => {
    const session = await rig.client.openSession({ grants: ["crm"] });
    rig.proxy.meddle = inTurn(loseAnswer);
    expect((await session.run({ code: post })).calls).toMatchObject([{ status: 201 }]);
    expect(received).toHaveLength(1);
  });
});

describe("tampering", () => {
  const run = () => rig.client.run({ code: post, grants: ["crm"] });
  const editResult = (edit: (result: Result) => unknown) => editRunAnswer(({ result }) => result && edit(result));

  test("control: an answer that is encoded again, unchanged, verifies", async () => {
    rig.proxy.meddle = editResult(() => {});
    expect((await run()).calls).toHaveLength(1);
  });

  test.for<Partial<BrokeredCall>>([
    { grant: "billing" },
    { method: "GET" },
    { path: "/orders/2" },
    { status: 500 },
    { problem: "refused" },
    { sent: false },
    { changes: false },
    { requestSha256: sha256("") },
    { responseSha256: sha256("") },
  ])("a call changed to %o is caught", async (change) => {
    rig.proxy.meddle = editResult(({ calls }) => Object.assign(calls[0] ?? {}, change));
    expect(await failure(run())).toMatchObject(unverified("section"));
  });

  test.for<Partial<Result>>([{ calls: [] }, { callsTotal: 2n }, { calls: [], callsTotal: 0n }])(
    "a result changed to %o is caught",
    async (change) => {
      rig.proxy.meddle = editResult((result) => Object.assign(result, change));
      expect(await failure(run())).toMatchObject(unverified("section"));
    },
  );

  describe.for([
    { asked: ["crm"], grants: [] },
    { asked: ["crm"], grants: ["billing"] },
    { asked: ["crm"], grants: ["crm", "billing"] },
    { asked: [], grants: ["crm"] },
  ])("grants changed from $asked to $grants", ({ asked, grants }) => {
    test("are caught in a run", async () => {
      rig.proxy.meddle = editRequest(RunRequestSchema, (request) => Object.assign(request, { grants }));
      expect(await failure(rig.client.run({ code: "1", grants: asked }))).toMatchObject(unverified("section"));
    });

    test("are caught when a session opens", async () => {
      rig.proxy.meddle = editRequest(OpenSessionRequestSchema, (request) => Object.assign(request, { grants }));
      const error = await failure(rig.client.openSession({ grants: asked }));
      expect(error).toMatchObject({ ...unverified("grants"), nothingRan: true });
    });
  });
});
