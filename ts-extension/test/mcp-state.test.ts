// How a call of `plimsoll mcp` gets back to its sandbox: by a handle, or by the application's name for it.

import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { CallToolResult, ResourceLink } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test } from "vitest";
import { hasGVisor } from "./support/gvisor.js";
import { binary, type Env, overStdio, serveHttp, stateFolder, textOf } from "./support/mcp.js";
import { statelessOverHttp, statelessOverStdio } from "./support/mcp-stateless.js";
import { png, showing } from "./support/png.js";
import { counter, deferred, endless, useRig } from "./support/rig.js";

const rig = useRig();
const floor = ["--min-isolation", "process"];
const daemon = () => ({ PLIMSOLL_URL: rig.daemon.url, PLIMSOLL_TOKEN: rig.daemon.token });
const backends = [
  ["embedded", stateFolder],
  ["on a daemon", daemon],
] as const;
const revisions = [
  ["with connections", overStdio],
  ["stateless", statelessOverStdio],
] as const;

function outputOf(result: CallToolResult) {
  if (result.isError) throw new Error(textOf(result));
  return JSON.parse(textOf(result));
}

const linksOf = ({ content }: CallToolResult) =>
  content.filter((part): part is ResourceLink => part.type === "resource_link");
const look = '[typeof secret, require("fs").existsSync("mine")].join()';
const hide = { code: "const secret = 1", files: [{ path: "mine", text: "1" }] };

describe.each(backends)("%s", (_, backend) => {
  test.each(revisions)("over stdio, %s, variables outlast a process for each call", async (_, open) => {
    const env = backend();
    let sandbox: string | undefined;
    for (const value of ["1", "2", "3"]) {
      const chat = await open(floor, env);
      const output = outputOf(await chat.call({ code: counter, sandbox }));
      expect(output).toMatchObject({
        value,
        stateKept: true,
        sandbox: sandbox ?? expect.stringMatching(/^sbx_\w{26}$/),
      });
      expect(output.notice ?? "").toMatch(sandbox || open === overStdio ? /^$/ : /^No sandbox was given/);
      sandbox = output.sandbox;
      await chat.end();
    }
  });

  test("over HTTP they outlast a connection for each call, a restart and a kill, in either revision", async () => {
    const server = await serveHttp(floor, backend());
    const stateless = () => statelessOverHttp(server.url, server.tokens.alice);
    let sandbox: string | undefined;
    let runs = 0;
    for (const signal of ["SIGTERM", "SIGKILL", undefined] as const) {
      for (const open of [server.open, stateless, server.open]) {
        const chat = await open();
        const output = outputOf(await chat.call({ code: counter, sandbox }));
        expect(output.value).toBe(String(++runs));
        sandbox = output.sandbox;
        await chat.end();
      }
      if (signal) await server.restart(signal);
    }
  });

  test("a handle works only for its own caller, and none can be made up", async () => {
    const { url, tokens } = await serveHttp(floor, backend());
    const [alice, bob] = [await statelessOverHttp(url, tokens.alice), await statelessOverHttp(url, tokens.bob)];
    const made = await alice.call({ code: 'require("fs").writeFileSync("mine", "1")' });
    const { sandbox } = outputOf(made);
    const unknown = textOf(await alice.call({ code: "1", sandbox: "default" }));
    expect(unknown).toMatch(/^Nothing ran: there is no sandbox with that handle.*"new"/);
    expect(textOf(await bob.call({ code: "1", sandbox }))).toBe(unknown);
    const uri = linksOf(made)[0]?.uri ?? "";
    await expect(bob.client.readResource({ uri })).rejects.toThrow(/not found/i);
    expect((await alice.client.readResource({ uri })).contents).toMatchObject([{ text: "1" }]);
  });
});

test.each([
  ["with connections, where the model asks", overStdio, [], "new"],
  ["with connections and --state handle", overStdio, ["--state", "handle"], undefined],
  ["stateless", statelessOverStdio, [], undefined],
])("two conversations on one stdio connection share nothing: %s", async (_, open, flags, first) => {
  const { client, call } = await open([...floor, ...flags]);
  const one = outputOf(await call({ ...hide, sandbox: first }));
  const two = outputOf(await call({ code: look, sandbox: first }));
  expect(two.value).toContain("undefined,false");
  expect(outputOf(await call({ code: look, sandbox: two.sandbox })).value).toContain("undefined,false");
  expect(outputOf(await call({ code: look, sandbox: one.sandbox })).value).toContain("number,true");
  expect((await client.listResources()).resources).toEqual([]);
  for (const uri of ["plimsoll://files/mine", `plimsoll://sandboxes/${two.sandbox}/files/mine`]) {
    await expect(client.readResource({ uri })).rejects.toThrow(/not found/i);
  }
});

test("a connection that has had one sandbox still has its files under plimsoll://files", async () => {
  const { client, call } = await overStdio(floor);
  await call({ ...hide, sandbox: "new" });
  expect((await client.listResources()).resources).toMatchObject([{ uri: "plimsoll://files/mine" }]);
});

test("processes that share a state folder take turns in one sandbox", async () => {
  const env = stateFolder();
  const chats = await Promise.all([1, 2, 3].map(() => overStdio([...floor, "--conversation", "shared"], env)));
  const outputs = await Promise.all([...chats, ...chats, ...chats].map((chat) => chat.run(counter)));
  expect(outputs.map(({ value }) => value).sort()).toEqual([..."123456789"]);
});

test("a sandbox that cannot be stored says that it ends with the connection", async () => {
  for (const env of [{ PLIMSOLL_STORE: "off" }, { PLIMSOLL_STATE_DIR: "/dev/null/state" }] as Env[]) {
    expect(await (await overStdio(floor, env)).run("1")).toMatchObject({
      notice: expect.stringContaining("not stored"),
    });
  }
});

test("an expired handle is refused, and a stateless call that gave none leaves no session", async () => {
  const { url, tokens } = await serveHttp([...floor, "--timeout", "5m"], daemon());
  const chat = await statelessOverHttp(url, tokens.bob);
  const sessions = () => rig.direct.sessions({ user: "bob" });
  const { sandbox } = outputOf(await chat.call({ code: counter }));
  expect(JSON.stringify(await sessions())).not.toContain(sandbox);
  for (const { id } of await sessions()) await (await rig.direct.session(id)).close();
  expect(textOf(await chat.call({ code: counter, sandbox }))).toMatch(/^Nothing ran: .*expired/);

  const started = deferred();
  const stop = new AbortController();
  const call = chat.call({ code: endless }, { onprogress: started.resolve, signal: stop.signal });
  await started.promise;
  expect(await sessions()).toHaveLength(1);
  stop.abort();
  await expect(call).rejects.toThrow();
  await expect.poll(sessions, { timeout: 30_000 }).toEqual([]);
});

test("at a full quota, the least recently used handle expires, but no named conversation", async () => {
  const env = { ...stateFolder(), PLIMSOLL_MAX_SESSIONS: "3" };
  async function count(sandbox?: string, flags: string[] = []) {
    const chat = await overStdio([...floor, ...flags], env);
    const result = await chat.call({ code: counter, sandbox });
    await chat.end();
    return result;
  }
  const named = () => count(undefined, ["--conversation", "kept"]);
  expect(outputOf(await named()).notice).toMatch(/empty sandbox.*expired/);
  const [first, second] = [outputOf(await count()).sandbox, outputOf(await count()).sandbox];
  await count(first);
  expect(outputOf(await count()).value).toBe("1");
  expect(textOf(await count(second))).toMatch(/^Nothing ran: .*expired/);
  expect(outputOf(await count(first)).value).toBe("3");
  expect(outputOf(await named())).toEqual(expect.not.objectContaining({ notice: expect.anything() }));
});

test("the next process tells the model of a call that its client's end cut off", async () => {
  const env = stateFolder();
  const flags = [...floor, "--conversation", "chat", "--timeout", "5m"];
  const first = await overStdio(flags, env);
  const started = deferred();
  first.call({ code: `let kept = 7; ${endless}` }, { onprogress: started.resolve }).catch(() => {});
  await started.promise;
  await first.end();
  const second = await overStdio(flags, env);
  expect((await second.run("1")).notice).toMatch(/no result in your history: "let kept = 7/);
  expect(await second.run("1")).not.toHaveProperty("notice");
});

describe("an application names the conversation", () => {
  test("in a header, out of the model's reach", async () => {
    const server = await serveHttp(floor);
    const named = (name: string, token = server.tokens.alice) =>
      server.open(token, undefined, { "plimsoll-conversation": name });
    const elsewhere = outputOf(await (await server.open()).call(hide)).sandbox;
    const chat = await named("chat-1");
    expect(JSON.stringify(chat.tools)).not.toMatch(/handle/);
    const output = outputOf(await chat.call({ code: look, sandbox: elsewhere }));
    expect(output).toMatchObject({ value: expect.stringContaining("undefined,false") });
    expect(output).not.toHaveProperty("sandbox");
    const uri = `plimsoll://sandboxes/${elsewhere}/files/mine`;
    await expect(chat.client.readResource({ uri })).rejects.toThrow(/not found/i);

    await chat.call({ ...hide, sandbox: "new" });
    await server.restart("SIGTERM");
    const again = await named("chat-1");
    expect((await again.client.readResource({ uri: "plimsoll://files/mine" })).contents).toMatchObject([{ text: "1" }]);
    expect((await again.run(look)).value).toContain("number,true");
    expect((await (await named("chat-2")).run(look)).value).toContain("undefined,false");
    expect((await (await named("chat-1", server.tokens.bob)).run(look)).value).toContain("undefined,false");
  });

  test("in _meta, where a bad or a second name runs nothing", async () => {
    const { client } = await overStdio([...floor, "--conversation", "a"]);
    for (const [name, text] of [
      ["a", /"value":"1"/],
      ["b", /two different/],
      ["", /two different/],
      [7, /two different/],
    ] as const) {
      const params = { name: "executeCode", arguments: { code: counter }, _meta: { "plimsoll/conversation": name } };
      expect(textOf((await client.callTool(params)) as CallToolResult)).toMatch(text);
    }
    const unnamed = await overStdio(floor);
    for (const name of ["", null, 7, "x".repeat(129)]) {
      const params = { name: "executeCode", arguments: { code: "1" }, _meta: { "plimsoll/conversation": name } };
      expect(textOf((await unnamed.client.callTool(params)) as CallToolResult)).toMatch(/^Nothing ran: .*name must be/);
    }
  });
});

test("with --state connection there are no handles, and a sandbox ends with its connection", async () => {
  const chat = await overStdio([...floor, "--state", "connection", "--user", "cy"], daemon());
  expect(chat.tools).toMatchObject([{ outputSchema: {}, description: expect.not.stringContaining("handle") }]);
  expect(await chat.run(showing(png(4, 4)))).not.toHaveProperty("sandbox");
  expect(await rig.direct.sessions({ user: "cy" })).toHaveLength(1);
  await chat.end();
  await expect.poll(() => rig.direct.sessions({ user: "cy" }), { timeout: 30_000 }).toEqual([]);
  const { stderr } = spawnSync(binary, ["mcp", "--state", "handles"], { encoding: "utf8" });
  expect(stderr).toContain('--state must be auto, handle or connection, not "handles"');
});

test("files and the originals of scaled pictures are links, which work from another process", async () => {
  const env = stateFolder();
  const wide = png(6000, 40);
  const names = ["a b/ü#%?.csv", "[x]:y;z=1&'(!)*,$@+.txt"];
  const write = `const fs = require("fs"); fs.mkdirSync("a b"); for (const name of ${JSON.stringify(names)}) fs.writeFileSync(name, name)`;
  const first = await statelessOverStdio(floor, env);
  const result = await first.call({ code: `${write}; display("x", "text/plain"); ${showing(wide)}` });
  await first.end();
  expect(result.content.map(({ type }) => type)).toEqual(["text", "image", ...Array(3).fill("resource_link")]);
  // Some clients would drop the picture for it.
  expect(result.structuredContent).toBeUndefined();

  const { client } = await overStdio(floor, env);
  const read = await Promise.all(
    linksOf(result).map(async ({ uri }) => (await client.readResource({ uri })).contents[0]),
  );
  expect(read).toMatchObject([
    ...names.sort().map((text) => ({ text })),
    { mimeType: "image/png", blob: wide.toString("base64") },
  ]);
});

test.skipIf(!hasGVisor)(
  "Python's variables outlast a process for each call, at the default floor",
  async () => {
    const env = { ...stateFolder(), SANDBOX_PROVIDER: "gvisor", XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? "" };
    const first = await overStdio(["--language", "python"], env);
    expect(first.tools[0]?.description).toMatch(/^(?=.*pandas).{0,2048}$/s);
    const { sandbox } = await first.run("import pandas as pd\ndf = pd.DataFrame({'a': [20, 22]})");
    await first.end();
    const second = await overStdio(["--language", "python"], env);
    const result = await second.call({ code: "df.plot()\nint(df.a.sum())", sandbox });
    expect(outputOf(result)).toMatchObject({ value: "42", isolation: "kernel", freshInterpreter: false });
    expect(result.content[1]).toMatchObject({ type: "image" });
    await second.end();
  },
  180_000,
);

const python = process.env.MCP_PYTHON || fileURLToPath(new URL("../../.tools/mcp/bin/python", import.meta.url));

describe.skipIf(!existsSync(python) && !process.env.CI)("the official Python client, connecting for each call", () => {
  async function values(plan: object) {
    const script = fileURLToPath(new URL("support/mcp-client.py", import.meta.url));
    const { stdout } = await promisify(execFile)(python, [script, JSON.stringify(plan)]);
    return JSON.parse(stdout) as { value: string; sandbox: string }[];
  }
  const count = { arguments: { code: counter } };

  test("keeps its variables over stdio, by handle or by name", async () => {
    const stdio = { command: binary, args: ["mcp", ...floor], env: stateFolder() };
    const inChat = (name: string) => ({ ...count, meta: { "plimsoll/conversation": name } });
    const results = await values({ stdio, calls: [count, count, inChat("a"), inChat("b"), inChat("a")] });
    expect(results.map(({ value }) => value)).toEqual(["1", "2", "1", "1", "2"]);
  });

  test("keeps its variables over HTTP, across a restart", async () => {
    const { url, tokens, restart } = await serveHttp(floor);
    const before = await values({ url, token: tokens.alice, calls: [count, count] });
    await restart("SIGTERM");
    const goOn = { arguments: { code: counter, sandbox: before[1]?.sandbox } };
    const after = await values({ url, token: tokens.alice, calls: [goOn, count] });
    expect([...before, ...after].map(({ value }) => value)).toEqual(["1", "2", "3", "4"]);
  });
});
