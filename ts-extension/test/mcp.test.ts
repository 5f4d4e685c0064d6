// `plimsoll mcp`, driven by version 1 of the official TypeScript client, for which a connection is a conversation.

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test } from "vitest";
import { CodeTool } from "../src/tool/code-tool.js";
import { parseInput } from "../src/tool/input.js";
import { forModel } from "../src/tool/output.js";
import { useApiRig } from "./support/api.js";
import { golden } from "./support/golden.js";
import { binary, type Chat, overStdio, serveHttp, textOf } from "./support/mcp.js";
import { changeFirstChunk, editRunAnswer, flipByte, inTurn } from "./support/meddlers.js";
import { png, showing } from "./support/png.js";
import { counter, deferred, endless, pixel } from "./support/rig.js";

const manyRoutes = Array.from({ length: 40 }, (_, index) => ({ method: "GET", path: `/reports/${index}/lines` }));
const { rig, received, grantSettings } = useApiRig({}, manyRoutes);

const floor = ["--min-isolation", "process"];
const longWait = { timeout: 30_000 };
const daemon = () => ({ PLIMSOLL_URL: rig.daemon.url, PLIMSOLL_TOKEN: rig.daemon.token });
const proxied = () => ({ ...daemon(), PLIMSOLL_URL: rig.proxy.url });
const overHttp: typeof overStdio = async (args, env) => (await serveHttp(args, env)).open();
const showPixel = `display(Buffer.from("${pixel}", "base64"), "image/png")`;

/** Gives the daemon's sessions that are newer than this call. */
async function watchSessions() {
  const before = new Set((await rig.direct.sessions()).map(({ id }) => id));
  return async () => (await rig.direct.sessions()).filter(({ id }) => !before.has(id));
}

/** Resolves once a cell that never ends is running. */
async function startEndless(chat: Chat, code = endless) {
  const started = deferred();
  const controller = new AbortController();
  const ended = chat.call({ code }, { onprogress: started.resolve, signal: controller.signal }).catch((error) => error);
  await started.promise;
  return { ended, cancel: () => controller.abort() };
}

describe.each([
  ["stdio, embedded", overStdio, () => ({})],
  ["stdio, on a daemon", overStdio, daemon],
  ["HTTP, embedded", overHttp, () => ({})],
  ["HTTP, on a daemon", overHttp, daemon],
])("%s", (_, open, env) => {
  test("keeps state, even across parallel first calls, and gives pictures and files", async () => {
    const { client, tools, call, run } = await open(floor, env());
    expect(tools).toMatchObject([{ name: "executeCode", description: expect.stringContaining("Languages: java") }]);
    expect((await client.listResources()).resources).toEqual([]);
    const first = await Promise.all([run(counter), run(counter), run(counter)]);
    expect(first.map(({ value }) => value).sort()).toEqual(["1", "2", "3"]);
    const typed = await call({ code: "(runs as number) * 14", language: "typescript" });
    expect(typed.structuredContent).toMatchObject({ value: "42", stateKept: true, isolation: "process" });
    expect(JSON.parse(textOf(typed))).toEqual(typed.structuredContent);

    const shown = await call({ code: `${showPixel}; display("<svg/>", "image/svg+xml")` });
    expect(shown.content.slice(1)).toEqual([{ type: "image", mimeType: "image/png", data: pixel }]);
    expect(shown._meta?.["plimsoll/displays"]).toEqual([{ mimeType: "image/svg+xml", data: btoa("<svg/>") }]);

    const files = [
      { path: "in/a.txt", text: "é" },
      { path: "b.png", base64: pixel },
      { path: "empty", text: "" },
    ];
    const code = 'const fs = require("fs"); fs.writeFileSync("o ü#%?.txt", fs.readFileSync("in/a.txt") + "!")';
    expect((await call({ code, files })).structuredContent).toMatchObject({ outcome: "ok" });
    const { resources } = await client.listResources();
    const read = await Promise.all(resources.map(async ({ uri }) => (await client.readResource({ uri })).contents[0]));
    expect(read).toMatchObject([{ blob: pixel }, { blob: "" }, { text: "é" }, { text: "é!" }]);
    await expect(client.readResource({ uri: "plimsoll://files/none" })).rejects.toThrow(/not found/i);
  });

  test("reports progress, and a cancel interrupts the cell and is told of in the next result", async () => {
    const chat = await open([...floor, "--timeout", "5m"], env());
    const { cancel, ended } = await startEndless(chat, `let kept = 7; ${endless}`);
    cancel();
    expect(await ended).toBeInstanceOf(Error);
    const messages: unknown[] = [];
    const code = 'console.log("half"); await new Promise((done) => setTimeout(done, 1500)); kept';
    const next = await chat.run(code, { onprogress: ({ message }) => messages.push(message) });
    expect(next).toMatchObject({ value: "7", notice: expect.stringMatching(/let kept = 7.*outcome was interrupted/) });
    expect(messages).toContain("half\n");
    expect(await chat.run("1")).not.toHaveProperty("notice");
  });

  test("refuses below the default floor, and says how to change it", async () => {
    const result = await (await open([], env())).call({ code: "1" });
    expect(result.isError).toBe(true);
    expect(textOf(result)).toMatch(/^Nothing ran: .*SANDBOX_PROVIDER.*floor of kernel.*--min-isolation process/);
  });
});

test.each([
  ["stdio", overStdio],
  ["HTTP", overHttp],
])(
  "the end of a connection over %s stops its cell, and deletes a session whose handle no result gave",
  async (_, open) => {
    const sessions = await watchSessions();
    const chat = await open([...floor, "--timeout", "5m"], daemon());
    await startEndless(chat);
    expect(await sessions()).toHaveLength(1);
    await chat.end();
    await expect.poll(sessions, longWait).toEqual([]);
  },
);

test("a model sees what the TypeScript tool would show it", async () => {
  const grants = ["crm", "billing"];
  const tool = new CodeTool({ client: rig.direct, minimumIsolation: "process", grants, maxOutputBytes: 401 }, []);
  const chat = await overStdio([...floor, "--grant", grants.join(), "--max-output-bytes", "401"], daemon());
  const guide = (await chat.client.callTool({ name: "describeSandbox" })) as CallToolResult;
  // They differ only in how a file reaches the user.
  const description = tool.description(await tool.guide()).replace(golden.handOver.sdk, golden.handOver.mcp);
  expect(textOf(guide)).toBe(description);
  for (const code of [
    "let a = await host.get('/orders'); a",
    "````ts\n~~~\nconst b: string = '<b>'; b\n~~~\n````",
    "```js\n1\n``",
    "console.log('€'.repeat(999)); console.error('short'); '😀'.repeat(500)",
    "console.log('x'.repeat(3e6) + 'end')",
    "for (let i = 0; i < 9; i++) await host.post('/orders/' + i, {}); throw new RangeError('late')",
    `${showPixel}; display("# hi", "text/markdown"); display("not a picture, though long enough", "image/png")`,
    "for (let i = 0; i < 23; i++) display(String(i), 'text/plain')",
    `const png = Buffer.from("${pixel}", "base64"); display(Buffer.concat([png, Buffer.alloc(7e5), png]), "image/png")`,
    showing(png(6000, 40)),
    "process.exit(3)",
    "typeof a",
  ]) {
    const { json, images } = forModel(await tool.conversation(["same"]).execute(parseInput({ code }), undefined));
    const result = await chat.call({ code });
    expect(result.structuredContent, code).toEqual({
      ...json,
      recordSha256: expect.stringMatching(/^[0-9a-f]{64}$/),
      sandbox: expect.any(String),
    });
    expect(
      result.content.filter(({ type }) => type === "image"),
      code,
    ).toMatchObject(images);
  }
});

test("a model can set neither the floor nor a grant, and bad input runs nothing", async () => {
  const chat = await overStdio(floor, daemon());
  for (const input of [
    { code: counter, minimumIsolation: "none" },
    { code: counter, grants: ["crm"] },
    { code: counter, language: "cobol" },
    { code: counter, language: "python" },
    { code: counter, files: [{ path: "a" }] },
    { code: counter, files: [{ path: "a", base64: "?" }] },
    { code: counter, files: [{ path: "../a", text: "" }] },
    { code: 1 },
    {},
  ]) {
    expect(textOf(await chat.call(input)), JSON.stringify(input)).toMatch(/^Nothing ran: /);
  }
  expect((await chat.call({ code: counter, language: null })).structuredContent).toMatchObject({ value: "1" });
  expect(await chat.run("await host.get('/orders')")).toMatchObject({ outcome: "error" });
  expect(received).toEqual([]);
});

test("an answer that fails its receipt is withheld", async () => {
  const chat = await overStdio(floor, proxied());
  rig.proxy.meddle = inTurn(
    editRunAnswer(({ result }) => flipByte(result?.stdout?.head)),
    changeFirstChunk,
  );
  for (const options of [{}, { onprogress() {} }]) {
    const result = await chat.call({ code: "console.log('hello')" }, options);
    expect(result).toEqual({ isError: true, content: [{ type: "text", text: expect.any(String) }] });
    expect(textOf(result)).toMatch(/^The code may have run: .*check/);
  }
  expect(await chat.run("6 * 7")).toMatchObject({ value: "42" });
  await chat.end();
});

test("a session that has gone is replaced, and the model is told", async () => {
  const sessions = await watchSessions();
  const chat = await overStdio(floor, daemon());
  await chat.run(counter);
  for (const { id } of await sessions()) await (await rig.direct.session(id)).close();
  expect(await chat.run(counter)).toMatchObject({ value: "1", notice: expect.stringContaining("sandbox expired") });
  expect(await chat.run(counter)).not.toHaveProperty("notice");
});

test("without its daemon the tool is still listed, and a call does not give the address", async () => {
  rig.proxy.meddle = () => Promise.reject(new Error("cut"));
  const chat = await overStdio(floor, proxied());
  expect(chat.tools).toHaveLength(1);
  expect(textOf(await chat.call({ code: "1" }))).toBe("Nothing ran: the daemon did not answer");
});

describe("over HTTP", () => {
  const ping = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });

  /** With a body of null, the request promises one and never sends it. */
  async function status(url: URL, headers: Record<string, string>, body: string | null = ping, method = "POST") {
    const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const sent = request(url, { method, agent: false, headers: { ...usual, ...headers } }).on("error", () => {});
    if (body === null) sent.setHeader("content-length", 1 << 20).flushHeaders();
    else sent.end(body);
    const [response] = await once(sent, "response");
    sent.destroy();
    return response.statusCode;
  }

  test.each([
    ["embedded", () => ({})],
    ["on a daemon", daemon],
  ])("two conversations under one token share nothing, %s", async (_, env) => {
    const server = await serveHttp(floor, env());
    const [one, two] = [await server.open(), await server.open()];
    await one.call({ code: "const secret = 1", files: [{ path: "mine", text: "1" }] });
    const look = '[typeof secret, require("fs").existsSync("mine")].join()';
    expect((await two.run(look)).value).toContain("undefined,false");
    expect((await one.run(look)).value).toContain("number,true");
    await expect(two.client.readResource({ uri: "plimsoll://files/mine" })).rejects.toThrow(/not found/i);
  });

  test("only the session's own caller, from no other origin or host, gets in", async () => {
    const { url, tokens, open, callers } = await serveHttp(floor);
    const chat = await open();
    await chat.run(counter);
    const as = (token: string) => ({ authorization: `Bearer ${token}`, "mcp-session-id": chat.id });
    expect(await status(url, as(tokens.alice))).toBe(200);
    expect(await status(url, {}, null)).toBe(401);
    expect(await status(url, as("wrong"), null)).toBe(401);
    await expect(open("wrong")).rejects.toMatchObject({ code: 401 });
    expect(await status(url, as(tokens.bob))).toBe(403);
    expect(await status(url, as(tokens.bob), "", "DELETE")).toBe(403);
    expect(await status(url, { ...as(tokens.alice), origin: "https://other.test" }, null)).toBe(403);
    expect(await status(url, { ...as(tokens.alice), host: "other.test", origin: "http://other.test" })).toBe(403);
    expect(await status(url, as(tokens.alice), ping.padEnd(2 ** 24))).toBe(200);
    expect(await status(url, as(tokens.alice), ping.padEnd(2 ** 24 + 1))).toBe(413);
    expect(await chat.run(counter)).toMatchObject({ value: "2" });

    expect(textOf(await (await open(tokens.strict)).call({ code: "1" }))).toMatch(/^Nothing ran: .*vm/);
    callers("revoke", "alice");
    await expect.poll(() => status(url, as(tokens.alice)), longWait).toBe(401);
  });

  test("each caller has only so many sessions", async () => {
    const server = await serveHttp([...floor, "--max-sessions", "1"]);
    const first = await server.open();
    await expect(server.open()).rejects.toThrow("--max-sessions");
    await server.open(server.tokens.bob);
    await first.end();
    await server.open();
  });

  test("without a daemon each caller has quotas of its own, and the process's grants", async () => {
    const server = await serveHttp([...floor, "--grant", "crm"], { ...grantSettings(), PLIMSOLL_MAX_SESSIONS: "1" });
    const code = 'void (await host.get("/orders"))';
    await (await server.open()).run(code);
    await expect((await server.open()).run(code)).rejects.toThrow(/^Nothing ran: .*sessions/);
    await (await server.open(server.tokens.bob)).run(code);
    expect(received).toEqual(["GET /orders", "GET /orders"]);
  });

  test("with --state connection an idle session ends, but not in the middle of a call", async () => {
    const sessions = await watchSessions();
    const chat = await overHttp([...floor, "--idle-timeout", "2s", "--state", "connection"], daemon());
    expect(await chat.run("await new Promise((done) => setTimeout(done, 3000))")).toMatchObject({ outcome: "ok" });
    expect(await chat.run("1")).toMatchObject({ freshInterpreter: false });
    await expect.poll(sessions, longWait).toEqual([]);
    await expect(chat.run("1")).rejects.toMatchObject({ code: 404 });
  });

  test("a shutdown interrupts a first cell, and its result does not claim the state that is deleted", async () => {
    const sessions = await watchSessions();
    const server = await serveHttp([...floor, "--timeout", "5m"], daemon());
    const { ended } = await startEndless(await server.open());
    expect(await server.stop()).toBe(0);
    expect(await ended).toMatchObject({
      structuredContent: { outcome: "interrupted", stateKept: false, filesPersist: false },
    });
    expect(await sessions()).toEqual([]);
  });

  test("the server does not start without callers", () => {
    const { status, stderr } = spawnSync(binary, ["mcp", "--http", "127.0.0.1:0"], { encoding: "utf8", ...longWait });
    expect([status, stderr]).toEqual([125, expect.stringContaining("--http needs --callers")]);
  });
});

test("with 40 routes the description is within 2,048 characters, and the routes are given on request", async () => {
  const { client, tools } = await overStdio([...floor, "--grant", "crm,billing"], daemon());
  expect(tools.map(({ name }) => name)).toEqual(["executeCode", "describeSandbox"]);
  expect(tools[0]?.description?.length).toBeLessThanOrEqual(2048);
  expect(tools[0]?.description).toMatch(/`host`: crm, billing.*Always set sandbox.*describeSandbox/s);
  const page = async (page: unknown) =>
    textOf((await client.callTool({ name: "describeSandbox", arguments: { page } })) as CallToolResult);
  for (const { path } of manyRoutes) expect(await page("1")).toContain(`GET ${path}\n`);
  expect(await page(2)).toBe("Nothing ran: the last page is 1");
});

test("arguments are taken as clients send them, and an error offers only the languages that there are", async () => {
  const chat = await overStdio(floor);
  const files = JSON.stringify([{ path: "a", text: "é", base64: "" }]);
  const read = await chat.call({ code: 'require("fs").readFileSync("a", "utf8")', files, language: "", restart: "" });
  expect(read.structuredContent).toMatchObject({ value: expect.stringContaining("é") });
  expect(textOf(await chat.call({ code: "1", language: "ruby" }))).toBe(
    "Nothing ran: language must be one of javascript, typescript",
  );
});
