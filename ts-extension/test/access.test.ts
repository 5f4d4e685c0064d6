import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { executeCode } from "../src/ai.js";
import { type AccessOptions, Plimsoll } from "../src/index.js";
import { useApiRig } from "./support/api.js";
import { converse } from "./support/converse.js";
import { serveHttp, textOf } from "./support/mcp.js";
import { failure, refused } from "./support/rig.js";

const { rig, received, grantSettings } = useApiRig();
const code = "await host.get('/own/{org}')";

/** Functions of the user, over an account that a test can change. Each token is new. */
function directory() {
  const account = { grants: ["own"], tenant: "acme", tokens: 0 };
  const options = {
    grants: () => account.grants,
    attributes: async () => ({ tenant: account.tenant }),
    credentials: (user: string) => ({ own: `token-${++account.tokens}-of-${user}` }),
  };
  return { account, options };
}

describe("the client", () => {
  test("asks at each call, also in a fork, and gives onCall no credential", async () => {
    const checked: unknown[] = [];
    const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, onCall: (call) => checked.push(call) });
    const { account, options } = directory();
    const session = await client.openSession({ user: "ann", ...options });
    await session.run({ code });
    await (await session.fork()).run({ code });
    await session.run({ code, credentials: { own: "token-of-this-call" } });
    expect(received).toEqual([
      "Bearer token-1-of-ann ann /own/acme",
      "Bearer token-2-of-ann ann /own/acme",
      "Bearer token-of-this-call ann /own/acme",
    ]);
    expect(JSON.stringify([checked, await session.callAt(1)])).toMatch(/^(?!.*token-).*host\.get/);
    expect((await session.info()).attributes).toEqual({ tenant: "acme" });

    account.grants = [];
    expect((await session.run({ code })).error?.message).toMatch(/granted no API/);
    expect(await failure(session.run({ code, grants: ["own"] }))).toMatchObject(refused("permission"));
    account.tenant = "evil";
    expect(await failure(session.run({ code: "1" }))).toMatchObject(refused("permission"));
    expect(received).toHaveLength(3);
  });

  test("does not rejoin a session that has other attributes, or more", async () => {
    const open = (attributes?: Record<string, string>) => rig.client.openSession({ key: "fixed", attributes });
    await open({ tenant: "acme" });
    for (const attributes of [{ tenant: "evil" }, { tenant: "acme", role: "admin" }, {}] as Record<string, string>[])
      expect(await failure(open(attributes))).toMatchObject(refused("permission"));
    expect((await open()).created).toBe(false);
  });

  test.for<[string, AccessOptions, RegExp]>([
    ["a misspelt grant", { credentials: { onw: "a-secret" } }, /not among the call's grants/],
    ["no credential", { credentials: { own: undefined } }, /have none for it/],
    ["a line break", { credentials: { own: "a-secret\n" } }, /must be one line/],
    ["a Map", { credentials: new Map([["own", "a-secret"]]) as never }, /must be an object of strings/],
    ["a number", { attributes: { tenant: 7 as never } }, /must be a string/],
    ["no attribute", { attributes: {} }, /the attribute "tenant"/],
    ["a function that gives nothing", { attributes: (() => {}) as never }, /gave nothing/],
    ["one that throws", { credentials: () => Promise.reject(new Error("a-secret")) }, /credentials function failed/],
  ])("names the cause of %s, and no secret", async ([, more, cause]) => {
    const opened = rig.client.openSession({ user: "ann", ...directory().options, ...more });
    const error = await failure(opened.then((session) => session.run({ code })));
    expect(error).toMatchObject({ name: "NotDispatchedError", message: expect.stringMatching(cause) });
    expect(String(error)).not.toContain("a-secret");
  });

  test("gives up on a function that hangs, when its call is aborted", async () => {
    const session = await rig.client.openSession({ user: "ann", credentials: () => new Promise(() => {}) });
    const error = await failure(session.run({ code, signal: AbortSignal.timeout(20) }));
    expect(error).toMatchObject({ name: "NotDispatchedError" });
  });

  test("in a page names only the grants that need no credential, and learns no attribute", async () => {
    const session = await rig.client.openSession({ user: "ann", ...directory().options, grants: ["own", "billing"] });
    const { token } = await session.mintToken();
    const inPage = await new Plimsoll({ url: rig.proxy.url, token }).session(session.id);
    expect((await inPage.run({ code: "await host.get('/invoices')" })).outcome).toBe("ok");
    expect(await failure(inPage.run({ code, credentials: { own: "stolen" } }))).toMatchObject(refused("permission"));
    expect((await inPage.info()).attributes).toBeUndefined();
  });
});

describe("a tool", () => {
  const common = () => ({ client: rig.client, key: crypto.randomUUID(), minimumIsolation: "process" as const });

  test("needs a user for its functions", () => {
    expect(() => executeCode({ ...common(), grants: () => [] })).toThrow(/only with a user/);
  });

  test("follows its user's grants and attributes", async () => {
    const { account, options } = directory();
    const tool = executeCode({ ...common(), user: "ann", widenGrants: true, ...options });
    const ask = async (code: string) => {
      const { outputs, errors } = await converse(tool, [{ code }]);
      return JSON.stringify(outputs[0] ?? errors.map(String));
    };
    await ask(`var n = 1; ${code}`);
    account.grants = ["billing", "own"];
    expect(await ask("await host.get('/invoices'); typeof n")).toMatch(/'undefined'/);
    account.grants = ["billing"];
    expect(await ask(code)).toMatch(/not a granted route/);
    account.tenant = "evil";
    expect(await ask(code)).toMatch(/Nothing ran: .*other attributes/);
    expect(received).toEqual(["Bearer token-1-of-ann ann /own/acme", "GET /invoices"]);
  });

  test("takes none of them from the model", async () => {
    const tool = executeCode({ ...common(), user: "ann", ...directory().options });
    const inputs = [
      { code, credentials: { own: "x" } },
      { code, attributes: { tenant: "evil" } },
      { code, user: "bob" },
    ];
    for (const input of inputs) expect((await converse(tool, [input])).outputs).toEqual([]);
    expect(received).toEqual([]);
  });

  test("of plimsoll mcp asks its access command about each caller", async () => {
    const dir = mkdtempSync(join(tmpdir(), "plimsoll-access-"));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const program = join(dir, "access");
    const says = (json: string) => writeFileSync(program, `#!/bin/sh\necho "${json.replaceAll('"', '\\"')}"`);
    says('{"attributes":{"tenant":"of-$PLIMSOLL_USER"},"credentials":{"own":"token-of-$PLIMSOLL_USER"}}');
    chmodSync(program, 0o700);
    const flags = ["--min-isolation", "process", "--grant", "own", "--access-command", program];
    const server = await serveHttp(flags, grantSettings());
    const alice = await server.open(server.tokens.alice);
    await alice.run(code);
    await (await server.open(server.tokens.bob)).run(code);
    expect(received).toEqual(["Bearer token-of-alice alice /own/of-alice", "Bearer token-of-bob bob /own/of-bob"]);
    says('{"attributes":{"tenant":"evil"}}');
    expect(textOf(await alice.call({ code }))).toMatch(/Nothing ran: .*no longer those/);
    says('{"grants":["crm"]}');
    expect(textOf(await alice.call({ code }))).toMatch(/Nothing ran: .*the operator's log/);
  });
});
