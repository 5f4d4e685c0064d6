import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { type CallToolResult, ElicitRequestSchema, type ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";

export const binary = fileURLToPath(new URL("../../../bin/plimsoll", import.meta.url));

export type Env = Record<string, string>;

/** Returns a state folder for one test, so that `plimsoll mcp` stores nothing in the user's own. */
export function stateFolder(): Env {
  const dir = mkdtempSync(join(tmpdir(), "plimsoll-mcp-state-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return { PLIMSOLL_STATE_DIR: dir };
}

/** Stands for the user, whom a client that has elicitation asks. */
export type Asker = (message: string) => ElicitResult | Promise<ElicitResult>;

/** Connects version 1 of the official client, for which a connection is a conversation. */
async function connect(transport: Transport, end: () => Promise<void>, ask?: Asker) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: ask ? { elicitation: {} } : {} });
  if (ask) client.setRequestHandler(ElicitRequestSchema, ({ params }) => ask(params.message));
  onTestFinished(() => client.close());
  await client.connect(transport);
  const { tools } = await client.listTools();
  const call = (input: Record<string, unknown>, options?: RequestOptions) =>
    client.callTool({ name: "executeCode", arguments: input }, undefined, options) as Promise<CallToolResult>;
  const run = async (code: string, options?: RequestOptions) => {
    const result = await call({ code }, options);
    if (!result.structuredContent) throw new Error(textOf(result));
    return result.structuredContent;
  };
  return { client, tools, call, run, end, id: transport.sessionId ?? "" };
}

export type Chat = Awaited<ReturnType<typeof connect>>;

export const textOf = ({ content: [first] }: CallToolResult) => (first?.type === "text" ? first.text : "");

export function overStdio(args: string[], settings: Env = {}, ask?: Asker): Promise<Chat> {
  const env = { ...stateFolder(), ...settings };
  const transport = new StdioClientTransport({ command: binary, args: ["mcp", ...args], env, stderr: "ignore" });
  return connect(transport, () => transport.close(), ask);
}

/** Starts `plimsoll mcp --http` on loopback for one test, with the callers alice and bob, and strict, whose floor is vm. */
export async function serveHttp(args: string[], env: Env = {}) {
  const dir = mkdtempSync(join(tmpdir(), "plimsoll-mcp-"));
  const file = join(dir, "callers.yaml");
  const callers = (...words: string[]) =>
    execFileSync(binary, ["callers", "--file", file, ...words], { encoding: "utf8", stdio: "pipe" }).trim();
  const tokens = {
    alice: callers("create", "alice"),
    bob: callers("create", "bob"),
    strict: callers("create", "strict", "--min-isolation", "vm"),
  };
  const settings = { HOME: process.env.HOME ?? "", ...stateFolder(), ...env };
  onTestFinished(() => rmSync(dir, { recursive: true }));
  let running = await listen(["--http", "127.0.0.1:0", "--callers", file, ...args], settings);
  const { url } = running;
  const open = (token = tokens.alice, ask?: Asker, headers: Env = {}) => {
    const requestInit = { headers: { authorization: `Bearer ${token}`, ...headers } };
    const transport = new StreamableHTTPClientTransport(url, { requestInit });
    return connect(transport as Transport, () => transport.terminateSession(), ask);
  };
  const restart = async (signal: NodeJS.Signals) => {
    await running.stop(signal);
    running = await listen(["--http", url.host, "--callers", file, ...args], settings);
  };
  return { url, tokens, callers, open, restart, stop: () => running.stop() };
}

async function listen(args: string[], env: Env) {
  const child = spawn(binary, ["mcp", ...args], {
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const closed = once(child, "close");
  const stop = async (signal: NodeJS.Signals = "SIGTERM") => {
    child.kill(signal);
    return (await closed)[0] as number | null;
  };
  onTestFinished(() => stop().then(() => {}));

  const url = await new Promise<URL>((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (data) => {
      log += data;
      const listening = /msg=listening url=(\S+)\n/.exec(log)?.[1];
      if (listening) resolve(new URL(listening));
    });
    void closed.then(() => reject(new Error(`plimsoll mcp ended:\n${log}`)));
  });
  return { url, stop };
}
