import { Client, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { type Asker, binary, type Env, stateFolder } from "./mcp.js";

/** Connects version 2 of the official client, which speaks nothing but the stateless revision. */
async function connect(transport: Transport, ask?: Asker) {
  const client = new Client(
    { name: "test", version: "2" },
    { versionNegotiation: { mode: { pin: "2026-07-28" } }, capabilities: ask ? { elicitation: { form: {} } } : {} },
  );
  if (ask) client.setRequestHandler("elicitation/create", async ({ params }) => (await ask(params.message)) as never);
  onTestFinished(() => client.close());
  await client.connect(transport);
  const { tools } = await client.listTools();
  const call = (input: Record<string, unknown>, options?: Parameters<Client["callTool"]>[1]) =>
    client.callTool({ name: "executeCode", arguments: input }, options) as Promise<CallToolResult>;
  return { client, tools, call, end: () => client.close() };
}

export function statelessOverStdio(args: string[], settings: Env = {}, ask?: Asker) {
  const env = { ...stateFolder(), ...settings };
  return connect(new StdioClientTransport({ command: binary, args: ["mcp", ...args], env, stderr: "ignore" }), ask);
}

export function statelessOverHttp(url: URL, token: string, ask?: Asker) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return connect(new StreamableHTTPClientTransport(url, { requestInit }), ask);
}
