import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, onTestFinished, test } from "vitest";
import { interrupt, type MayHaveRunError, Plimsoll, sessionActivity, verifyChain } from "../src/index.js";
import { changeFirstChunk, cutAfterFirstFrame, inTurn, loseAnswer, on } from "./support/meddlers.js";
import { type Meddler, passThrough, startProxy } from "./support/proxy.js";
import {
  counter,
  deferred,
  endless,
  failure,
  mayHaveRun,
  refused,
  unverified,
  useRig,
  wasStopped,
} from "./support/rig.js";

const rig = useRig();

const runIds = () =>
  rig.proxy.calls.filter(({ method }) => method.startsWith("Run")).map((call) => call.headers["plimsoll-request-id"]);

describe("calls", () => {
  test("parallel calls run in call order, and form a chain", async () => {
    const session = await rig.client.openSession();
    const results = await Promise.all(Array.from({ length: 5 }, () => session.run({ code: counter })));
    expect(results.map(({ value }) => value)).toEqual(["1", "2", "3", "4", "5"]);
    expect(results.map(({ state }) => state.freshInterpreter)).toEqual([true, false, false, false, false]);
    expect(new Set(runIds()).size).toBe(5);
    expect(rig.methods()).not.toContain("ListRecords");

    const records = await session.records();
    expect(records).toEqual(results.map(({ record }) => record));
    await verifyChain({ sessionId: session.id, records });
  });

  test("two clients share a session, and each fills its gaps", async () => {
    const mine = await rig.client.openSession({ key: "shared" });
    await mine.run({ code: counter });
    const theirs = await rig.direct.openSession({ key: "shared" });
    expect([mine.created, theirs.created, theirs.id]).toEqual([true, false, mine.id]);

    const results = await Promise.all([theirs, mine, theirs, theirs, mine].map((each) => each.run({ code: counter })));
    expect(results.map(({ value }) => value).sort()).toEqual(["2", "3", "4", "5", "6"]);
    await theirs.run({ code: counter });
    expect((await mine.run({ code: counter })).record.sequence).toBe(8);
    expect(rig.methods()).toContain("ListRecords");
  });

  test("a gap of more than one page is filled", async () => {
    const mine = await rig.client.openSession({ key: "long" });
    const theirs = await rig.direct.openSession({ key: "long" });
    for (let i = 0; i < 1002; i++) await theirs.run({ code: counter });
    expect((await mine.run({ code: counter })).value).toBe("1003");
    expect(await mine.records()).toHaveLength(1003);
  });

  test("a refused call runs nothing and leaves the session usable", async () => {
    const session = await rig.client.openSession();
    expect(await failure(session.run({ code: counter, minimumIsolation: "vm" }))).toMatchObject(refused("isolation"));
    expect(await session.run({ code: counter })).toMatchObject({ value: "1", record: { sequence: 1 } });
  });

  test("a closed session is not found, and can be closed again", async () => {
    const session = await rig.client.openSession();
    await session.close();
    await session.close();
    const error = await failure(session.run({ code: "1" }));
    expect(error).toMatchObject({ ...refused("request"), code: "session_not_found" });
  });

  test("an onOutput that throws fails its call, which is not sent again", async () => {
    const session = await rig.client.openSession();
    const cause = new Error("from the callback");
    const onOutput = () => {
      throw cause;
    };
    const error = await failure(session.run({ code: `console.log(${counter})`, onOutput }));
    expect(error).toMatchObject({ ...mayHaveRun, cause });
    expect(runIds()).toHaveLength(1);
  });
});

describe("a broken connection", () => {
  const neverArrives: Meddler = () => Promise.reject(new Error("cut"));
  const gatewayError: Meddler = async (call, forward) => {
    await (await forward(call)).arrayBuffer();
    return new Response("Bad Gateway", { status: 502 });
  };

  test.for<[string, Meddler[]]>([
    ["before the request arrives", [neverArrives]],
    ["before the answer arrives, twice", [loseAnswer, loseAnswer]],
    ["behind a gateway", [gatewayError]],
  ])("%s: the cell runs once", async ([, faults]) => {
    const session = await rig.client.openSession();
    rig.proxy.meddle = inTurn(...faults);
    expect((await session.run({ code: counter })).value).toBe("1");
    expect(runIds()).toEqual(Array(faults.length + 1).fill(runIds()[0]));
    expect((await session.run({ code: counter })).value).toBe("2");
  });

  test("while the cell runs: it goes on, and onOutput gets the rest", async () => {
    const session = await rig.client.openSession();
    const received = deferred();
    rig.proxy.meddle = inTurn(cutAfterFirstFrame(received.promise));
    let streamed = "";
    const result = await session.run({
      code: `console.log('a'); for (const end = Date.now() + 500; Date.now() < end; ); console.log('b'); ${counter}`,
      onOutput({ text }) {
        streamed += text;
        received.resolve();
      },
    });
    expect(result).toMatchObject({ outcome: "ok", value: "1", stdout: "a\nb\n" });
    expect(streamed).toBe("a\nb\n");
    expect(rig.methods()).toEqual(["OpenSession", "RunStream", "Run"]);
  });

  test("a chunk that was changed before the break is caught", async () => {
    const session = await rig.client.openSession();
    const received = deferred();
    rig.proxy.meddle = inTurn(cutAfterFirstFrame(received.promise, changeFirstChunk));
    const call = session.run({ code: "console.log('a')", onOutput: received.resolve });
    expect(await failure(call)).toMatchObject(unverified("output"));
  });

  test("a refusal of the resend does not mean that nothing ran", async () => {
    const session = await rig.client.openSession({ key: "closed meanwhile" });
    rig.proxy.meddle = inTurn(loseAnswer, async (call, forward) => {
      await (await rig.direct.openSession({ key: "closed meanwhile" })).close();
      return forward(call);
    });
    expect(await failure(session.run({ code: counter }))).toMatchObject(mayHaveRun);
    expect(runIds()).toHaveLength(2);
  });

  test("the client gives up in the end, and the next call picks up the chain", async () => {
    const session = await rig.client.openSession();
    rig.proxy.meddle = on("Run", loseAnswer);
    expect(await failure(session.run({ code: counter }))).toMatchObject(mayHaveRun);
    rig.proxy.meddle = inTurn();
    expect(await session.run({ code: counter })).toMatchObject({ value: "2", record: { sequence: 2 } });
  });
});

describe("abort", () => {
  test("stops a streaming call outside a session, even after a garbage collection", async () => {
    setFlagsFromString("--expose-gc");
    const collectGarbage: () => void = runInNewContext("gc");
    const interrupted = () => rig.daemon.log().split("outcome=interrupted").length;
    const before = interrupted();
    const stop = new AbortController();
    const started = deferred();
    const code = "console.log('started'); await new Promise((done) => setTimeout(done, 20_000))";
    const call = failure(rig.direct.run({ code, signal: stop.signal, onOutput: started.resolve }));
    await started.promise;
    // A weak reference holds its target until the end of the task that last used it.
    for (let round = 0; round < 3; round++) {
      await sleep(10);
      collectGarbage();
    }
    stop.abort();
    expect(await call).toMatchObject(mayHaveRun);
    await expect.poll(interrupted, { timeout: 30_000 }).toBe(before + 1);
  });

  test("interrupts the cell, keeps the variables and gives a verified result", async () => {
    const session = await rig.client.openSession();
    await session.run({ code: counter });
    const stop = new AbortController();
    const result = await session.run({ code: endless, signal: stop.signal, onOutput: () => stop.abort() });
    expect(result).toMatchObject({ outcome: "interrupted", stdout: "started\n", record: { sequence: 2 } });
    expect((await session.run({ code: counter })).value).toBe("2");
  });

  test("is repeated until the daemon has the call", async () => {
    const session = await rig.client.openSession();
    const stop = new AbortController();
    const missed = deferred();
    rig.proxy.meddle = async (call, forward) => {
      if (call.method === "Interrupt") return forward(call).finally(missed.resolve);
      stop.abort();
      await missed.promise;
      return forward(call);
    };
    expect(await wasStopped(session.run({ code: endless, signal: stop.signal }))).toBe(true);
    expect(rig.methods().filter((method) => method === "Interrupt").length).toBeGreaterThan(1);
  });

  test("of a call that waits its turn runs nothing, and does not wait", async () => {
    const session = await rig.client.openSession();
    const [stopFirst, stopSecond] = [new AbortController(), new AbortController()];
    const started = deferred();
    const first = session.run({ code: endless, signal: stopFirst.signal, onOutput: started.resolve });
    const second = session.run({ code: counter, signal: stopSecond.signal });
    await started.promise;
    stopSecond.abort();
    expect(await failure(second)).toMatchObject({ ...refused("request"), code: "aborted" });
    stopFirst.abort();
    expect((await first).outcome).toBe("interrupted");
    expect((await session.run({ code: counter })).value).toBe("1");
  });

  test("gives up on an answer that never comes", async () => {
    const session = await rig.client.openSession();
    const stop = new AbortController();
    rig.proxy.meddle = inTurn(() => new Promise(() => stop.abort()));
    const error = await failure(session.run({ code: "1", signal: stop.signal }));
    expect(error).toMatchObject(mayHaveRun);
    expect(error.message).toContain("it may still be running, because the daemon did not find the call to stop");
  });

  async function failToStop(problem: string, meddle: Meddler) {
    const proxy = await startProxy(rig.daemon.url);
    onTestFinished(() => proxy.stop());
    const session = await new Plimsoll({ url: proxy.url, token: rig.daemon.token }).openSession();
    const stop = new AbortController();
    proxy.meddle = on("Interrupt", meddle);
    const code = "console.log('started'); await new Promise((done) => setTimeout(done, 50_000))";
    const error = await failure(
      session.run({ code, timeoutMs: 60_000, signal: stop.signal, onOutput: () => stop.abort() }),
    );
    expect(error.message).toContain(`it may still be running, because the request to stop it ${problem}`);
    const requestId = (error as MayHaveRunError).notStopped?.requestId ?? "";
    const running = { requestId, running: true, code, codeTruncated: false, language: "javascript" };
    expect(await sessionActivity(session)).toEqual({ sequence: 0, unfinished: [running] });

    proxy.meddle = passThrough;
    expect(await interrupt(session, "another")).toBe(false);
    expect(await interrupt(session, requestId)).toBe(true);
    expect((await session.call(requestId)).result.outcome).toBe("interrupted");
    expect(await sessionActivity(session)).toEqual({ sequence: 1, unfinished: [] });
  }

  test("says that the code may still be running if the request to stop it is refused, cut or unanswered", async () => {
    const refuse: Meddler = (call, forward) => forward({ ...call, headers: { ...call.headers, authorization: "" } });
    // Each waits five seconds for its answer, so they go together.
    await Promise.all([
      failToStop("failed: the token is missing or unknown", refuse),
      failToStop("failed: the connection to the daemon failed", () => Promise.reject(new Error("cut"))),
      failToStop("got no answer", () => new Promise(() => {})),
    ]);
  });
});
