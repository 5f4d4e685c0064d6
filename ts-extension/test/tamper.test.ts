import { fromBinary } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { Isolation, RunRequestSchema, RunResponseSchema } from "../src/gen/plimsoll/v1/run_pb.js";
import {
  ListRecordsResponseSchema,
  OpenSessionRequestSchema,
  type OpenSessionResponse,
  OpenSessionResponseSchema,
} from "../src/gen/plimsoll/v1/session_pb.js";
import { changeFirstChunk, editAnswer, editRequest, editRunAnswer, flipByte, inTurn, on } from "./support/meddlers.js";
import type { Meddler } from "./support/proxy.js";
import { failure, mayHaveRun, unverified, useRig } from "./support/rig.js";

const rig = useRig();
const code = "console.log(6 * 7)";

/** Answers with what the daemon says to the same request under another ID. */
const swap: Meddler = (call, forward) =>
  forward({ ...call, headers: { ...call.headers, "plimsoll-request-id": crypto.randomUUID() } });

const dropFloor = (request: { minimumIsolation: Isolation }) => {
  request.minimumIsolation = Isolation.UNSPECIFIED;
};

describe.for(["outside a session", "in a session"])("%s", (where) => {
  const runner = async () => (where === "in a session" ? rig.client.openSession() : rig.client);

  test("control: a call that is decoded and encoded again, unchanged, verifies", async () => {
    const target = await runner();
    rig.proxy.meddle = inTurn(
      editRequest(RunRequestSchema, () => {}),
      editRunAnswer(() => {}),
    );
    for (const onOutput of [undefined, undefined, () => {}]) {
      expect((await target.run({ code, onOutput })).stdout).toBe("42\n");
    }
  });

  test.for<[string, string, Meddler]>([
    [
      "a changed byte of code",
      "section",
      editRequest(RunRequestSchema, ({ payload }) => {
        if (payload.case === "code") payload.value.source = code.replace("7", "8");
      }),
    ],
    ["a changed byte of output", "section", editRunAnswer(({ result }) => flipByte(result?.stdout?.head))],
    ["a changed tier", "section", editRunAnswer((response) => Object.assign(response, { isolation: Isolation.VM }))],
    ["a changed state flag", "section", editRunAnswer(({ state }) => Object.assign(state ?? {}, { rolledBack: true }))],
    ["a missing record", "record", editRunAnswer((response) => Object.assign(response, { record: undefined }))],
    ["a swapped answer", "request_id", swap],
    [
      "a swapped answer that is given our ID",
      "section",
      (call, forward) =>
        editAnswer(RunResponseSchema, (response) => {
          response.requestId = call.headers["plimsoll-request-id"] ?? "";
        })(call, (same) => swap(same, forward)),
    ],
  ])("%s is caught by the %s check", async ([, check, meddler]) => {
    const target = await runner();
    rig.proxy.meddle = inTurn(meddler);
    const error = await failure(target.run({ code }));
    expect(error).toMatchObject(unverified(check));
    expect(error.message).toMatch(/^The code may have run: /);
    expect((await target.run({ code })).stdout).toBe("42\n");
  });

  test("a replayed answer is caught", async () => {
    const target = await runner();
    let stored = new Response();
    rig.proxy.meddle = inTurn(
      async (call, forward) => {
        const answer = await forward(call);
        stored = new Response(await answer.arrayBuffer(), answer);
        return stored.clone();
      },
      async () => stored,
    );
    await target.run({ code });
    expect(await failure(target.run({ code }))).toMatchObject(unverified("request_id"));
  });

  test("a dropped floor is caught", async () => {
    const target = await runner();
    rig.proxy.meddle = inTurn(editRequest(RunRequestSchema, dropFloor));
    expect(await failure(target.run({ code, minimumIsolation: "vm" }))).toMatchObject(unverified("section"));
  });

  test("another request's refusal is not believed", async () => {
    const target = await runner();
    rig.proxy.meddle = inTurn(swap);
    expect(await failure(target.run({ code, minimumIsolation: "vm" }))).toMatchObject(mayHaveRun);
    expect(rig.methods().filter((method) => method === "Run")).toHaveLength(1);
  });

  test("a changed streamed chunk is caught", async () => {
    const target = await runner();
    rig.proxy.meddle = inTurn(changeFirstChunk);
    expect(await failure(target.run({ code, onOutput() {} }))).toMatchObject(unverified("output"));
  });
});

describe("opening a session", () => {
  const editOpened = (edit: (answer: OpenSessionResponse) => unknown) => editAnswer(OpenSessionResponseSchema, edit);

  test.for<[string, string, Meddler]>([
    ["a swapped answer", "request_id", swap],
    ["a missing session", "chain", editOpened((answer) => Object.assign(answer, { sessionId: "" }))],
    ["another session's latest record", "chain", editOpened((answer) => Object.assign(answer, { sessionId: "other" }))],
    ["a changed latest record", "section", editOpened(({ head }) => Object.assign(head ?? {}, { sequence: 9n }))],
  ])("%s is caught by the %s check", async ([key, check, meddler]) => {
    await (await rig.direct.openSession({ key })).run({ code });
    rig.proxy.meddle = meddler;
    expect(await failure(rig.client.openSession({ key }))).toMatchObject({ ...unverified(check), nothingRan: true });
  });

  test.for(["vm", "process"] as const)("a dropped floor of %s is caught", async (minimumIsolation) => {
    rig.proxy.meddle = editRequest(OpenSessionRequestSchema, dropFloor);
    expect(await failure(rig.client.openSession({ minimumIsolation }))).toMatchObject({ check: "isolation" });
  });

  test("its floor goes with every call", async () => {
    await (await rig.client.openSession({ minimumIsolation: "process" })).run({ code });
    const body = rig.proxy.calls.at(-1)?.body ?? new Uint8Array();
    expect(fromBinary(RunRequestSchema, body).minimumIsolation).toBe(Isolation.PROCESS);
  });
});

describe("a gap in the chain", () => {
  async function behindByTwo() {
    const key = crypto.randomUUID();
    const session = await rig.client.openSession({ key });
    const other = await rig.direct.openSession({ key });
    await other.run({ code });
    await other.run({ code });
    return session;
  }

  test.for<[string, (records: unknown[]) => unknown]>([
    ["withheld", (records) => records.splice(0)],
    ["short of one", (records) => records.shift()],
    ["out of order", (records) => records.reverse()],
  ])("records that are %s are caught", async ([, edit]) => {
    const session = await behindByTwo();
    rig.proxy.meddle = on(
      "ListRecords",
      editAnswer(ListRecordsResponseSchema, ({ records }) => edit(records)),
    );
    expect(await failure(session.run({ code }))).toMatchObject(unverified("chain"));
  });

  test("a refused look-up does not say that the cell never ran", async () => {
    const session = await behindByTwo();
    rig.proxy.meddle = on("ListRecords", (call, forward) =>
      forward({ ...call, headers: { ...call.headers, authorization: "Bearer not-the-token" } }),
    );
    expect(await failure(session.run({ code }))).toMatchObject(mayHaveRun);
  });

  test("a listing that stops short of a checked record is caught", async () => {
    const session = await behindByTwo();
    await session.run({ code });
    rig.proxy.meddle = editAnswer(ListRecordsResponseSchema, ({ records }) => records.pop());
    expect(await failure(session.records())).toMatchObject({ check: "chain" });
  });
});
