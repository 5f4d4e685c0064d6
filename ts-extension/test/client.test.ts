import { afterEach, describe, expect, test, vi } from "vitest";
import { type OutputChunk, Plimsoll, verifyAnswer } from "../src/index.js";
import { inTurn, loseAnswer } from "./support/meddlers.js";
import { startProxy } from "./support/proxy.js";
import { endless, failure, mayHaveRun, refused, unverified, useRig } from "./support/rig.js";

const rig = useRig();
afterEach(() => vi.unstubAllEnvs());

describe("results", () => {
  test("describe gives names and plain numbers", async () => {
    const description = await rig.client.describe();
    expect(description).toMatchObject({ provider: "wasm", isolation: "process", caller: "default", sessions: true });
    expect(description.languages).toContain("javascript");
    expect(description.limits.sourceBytes).toBe(1 << 20);
    expect(JSON.parse(JSON.stringify(description))).toEqual(description);
  });

  test("a good traceparent is sent, and a bad one costs no call", async () => {
    const good = `00-${"1".repeat(32)}-${"2".repeat(16)}-01`;
    for (const parent of [good, "bad\nheader", undefined]) {
      await new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, traceparent: () => parent }).run({ code: "1" });
      expect(rig.proxy.calls.at(-1)?.headers.traceparent).toBe(parent === good ? good : undefined);
    }
  });

  test("a call outside a session", async () => {
    const result = await rig.client.run({ code: "console.log('out'); console.error('err'); 6 * 7" });
    expect(result).toMatchObject({
      outcome: "ok",
      exitCode: 0,
      value: "42",
      stdout: "out\n",
      stderr: "err\n",
      truncated: false,
      isolation: "process",
      state: { freshInterpreter: true, stateKept: false },
      record: { sequence: 0 },
      requestId: rig.proxy.calls[0]?.headers["plimsoll-request-id"],
    });
    expect(result.error).toBeUndefined();
    expect(() => JSON.stringify(result)).not.toThrow();
  });

  test("a guest's failure is a result", async () => {
    expect(await rig.client.run({ code: "console.log('before'); throw new RangeError('no')" })).toMatchObject({
      outcome: "error",
      stdout: "before\n",
      error: { name: "RangeError", message: "no" },
    });
    expect((await rig.client.run({ code: endless, timeoutMs: 100 })).outcome).toBe("timeout");
  });

  test("a leading U+FEFF is kept, in source, output and strings", async () => {
    const result = await rig.client.run({ code: "\ufeffconsole.log('\\ufeffa'); throw new Error('\\ufeffb')" });
    expect(result).toMatchObject({ stdout: "\ufeffa\n", error: { message: "\ufeffb" } });
  });

  test("long output is cut between characters, and streamed whole", async () => {
    let streamed = "";
    const result = await rig.client.run({
      code: "console.log('€'.repeat(400000))",
      onOutput(chunk) {
        streamed += chunk.text;
      },
    });
    expect(result.truncated).toBe(true);
    expect(result.raw.stdout.totalBytes).toBe(1_200_001);
    expect(result.stdout.replace(/€+/g, "€")).toMatch(/^€\n\[\.\.\. \d+ bytes cut \.\.\.\]\n€\n$/);
    expect(streamed.replace(/€+/g, "€")).toBe("€\n");
    expect(streamed.length).toBe(400_001);
  });

  test("onOutput gets each stream's bytes and text", async () => {
    const chunks: OutputChunk[] = [];
    await rig.client.run({ code: "console.log('é'); console.error('b')", onOutput: (chunk) => chunks.push(chunk) });
    expect(chunks.map(({ stream, bytes, text }) => [stream, [...bytes], text]).sort()).toEqual([
      ["stderr", [98, 10], "b\n"],
      ["stdout", [0xc3, 0xa9, 10], "é\n"],
    ]);
  });
});

test("verifyAnswer checks a call that was made in JSON, without the client", async () => {
  const requestId = crypto.randomUUID();
  const request = { protocol: 1, code: { language: "LANGUAGE_JAVASCRIPT", source: "console.log(42)" } };
  const answer = await fetch(`${rig.daemon.url}/plimsoll.v1.SandboxService/Run`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${rig.daemon.token}`,
      "Content-Type": "application/json",
      "Plimsoll-Request-Id": requestId,
    },
    body: JSON.stringify(request),
  });
  const response = await answer.json();
  await verifyAnswer({ requestId, request, response });
  response.result.value = "changed";
  expect(await failure(verifyAnswer({ requestId, request, response }))).toMatchObject(unverified("section"));
});

describe("refusals", () => {
  test.for([undefined, () => {}])("a floor above the tier, with onOutput %s", async (onOutput) => {
    const error = await failure(rig.client.run({ code: "1", minimumIsolation: "vm", onOutput }));
    expect(error).toMatchObject(refused("isolation"));
    expect(error.message).toMatch(/^Nothing ran: /);
  });

  test.for([undefined, () => {}])("a wrong token, with onOutput %s", async (onOutput) => {
    const client = new Plimsoll({ url: rig.daemon.url, token: "not-the-token-of-this-daemon" });
    expect(await failure(client.run({ code: "1", onOutput }))).toMatchObject(refused("permission"));
  });

  test.for<object>([
    { grants: "crm" },
    { grants: null },
    { grants: [""] },
    { grants: [1] },
    { minimumIsolaton: "vm" },
    { minimum_isolation: "vm" },
    { minimumIsolation: "VM" },
    { minimumIsolation: "kernal" },
    { minimumIsolation: "toString" },
    { minimumIsolation: "" },
    { minimumIsolation: null },
    { minimumIsolation: 4 },
    { language: "js" },
    { timeoutMs: 1.5 },
    { code: undefined },
    { code: "'\ud800'" },
    { files: new Map([["a", "b"]]) },
    { files: { a: 1 } },
    { signal: AbortSignal.abort() },
  ])("%j is refused before anything is sent", async (options) => {
    expect(await failure(rig.client.run({ code: "1", ...options }))).toMatchObject(refused("request"));
    expect(rig.methods()).toEqual([]);
  });

  test.for<object>([{ minimumIsolaton: "vm" }, { minimumIsolation: "VM" }, { key: "" }, { key: ["a", undefined] }])(
    "openSession(%j) is refused before anything is sent",
    async (options) => {
      expect(await failure(rig.client.openSession(options))).toMatchObject(refused("request"));
      expect(rig.methods()).toEqual([]);
    },
  );
});

describe("the connection", () => {
  test("the environment is read at first use", async () => {
    vi.stubEnv("PLIMSOLL_URL", rig.daemon.url);
    vi.stubEnv("PLIMSOLL_TOKEN", "");
    const client = new Plimsoll();
    expect(await failure(client.describe())).toMatchObject(refused("permission"));
    vi.stubEnv("PLIMSOLL_TOKEN", rig.daemon.token);
    expect((await client.run({ code: "1 + 1" })).value).toBe("2");
  });

  test.for(["http://daemon.invalid", "http://127.0.0.1.invalid", "http://localhost.invalid"])(
    "plain HTTP to %s needs allowInsecureHttp",
    async (url) => {
      // This fetch takes every request to the test's own proxy, so the name is never looked up.
      const options = {
        url,
        token: rig.daemon.token,
        fetch: ((to, init) => fetch(rig.proxy.url + new URL(String(to)).pathname, init)) satisfies typeof fetch,
      };
      expect(await failure(new Plimsoll(options).run({ code: "1" }))).toMatchObject(refused("request"));
      expect(rig.methods()).toEqual([]);
      expect((await new Plimsoll({ ...options, allowInsecureHttp: true }).run({ code: "1" })).value).toBe("1");
    },
  );

  test("a redirect is not followed", async () => {
    rig.proxy.meddle = inTurn(async ({ path }) => Response.redirect(rig.proxy.url + path, 307));
    expect(await failure(rig.client.run({ code: "1" }))).toMatchObject(mayHaveRun);
    expect(rig.methods()).toEqual(["Run"]);
  });

  test("a call outside a session is never sent again", async () => {
    rig.proxy.meddle = inTurn(loseAnswer);
    expect(await failure(rig.client.run({ code: "1" }))).toMatchObject(mayHaveRun);
    expect(rig.methods()).toEqual(["Run"]);
  });

  test("a network error's message holds no address", async () => {
    const stopped = await startProxy(rig.daemon.url);
    await stopped.stop();
    const client = new Plimsoll({ url: stopped.url, token: rig.daemon.token, reconnectMs: 100 });
    const problem = "the connection to the daemon failed (ECONNREFUSED)";
    expect((await failure(client.run({ code: "1" }))).message).toBe(`The code may have run: ${problem}`);
    expect((await failure(client.openSession())).message).toBe(`Nothing ran: ${problem}`);
  });

  test("an abort outside a session hangs up", async () => {
    const stop = new AbortController();
    const call = rig.client.run({ code: endless, signal: stop.signal, onOutput: () => stop.abort() });
    expect(await failure(call)).toMatchObject(mayHaveRun);
    expect(rig.methods()).toEqual(["RunStream"]);
  });
});
