// Records each framework's way to the sandbox and back. With PAGES_DIR set, it writes the pages of docs/frameworks.md.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type DescMessage, fromBinary, toJson } from "@bufbuild/protobuf";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import type { ToolOptions } from "../../src/ai.js";
import { SandboxService } from "../../src/gen/plimsoll/v1/service_pb.js";
import { startChat } from "../support/chat.js";
import type { Meddler } from "../support/proxy.js";
import { useRig } from "../support/rig.js";
import { adapters, cannotRun, type Driver } from "./drivers.js";
import { page, type Step } from "./page.js";

const rig = useRig();

const trigger: Driver = async (options) => {
  const run = startChat(options as ToolOptions, { chatId: crypto.randomUUID() });
  const turn = (_: string, code: string) => run.call(code).then(() => run.results().at(-1));
  return Object.assign(turn, { close: run.close });
};

const mcp: Driver = async ({ minimumIsolation = "kernel" }) => {
  const client = new Client({ name: "pages", version: "1" });
  onTestFinished(() => client.close());
  await client.connect(
    new StdioClientTransport({
      command: fileURLToPath(new URL("../../../bin/plimsoll", import.meta.url)),
      args: ["mcp", "--url", rig.proxy.url, "--min-isolation", minimumIsolation],
      env: { PLIMSOLL_TOKEN: rig.daemon.token },
      stderr: "ignore",
    }),
  );
  return (_, code) => client.callTool({ name: "executeCode", arguments: { code } });
};

const frameworks: [file: string, title: string, Driver][] = [
  ["trigger", "Trigger.dev", trigger],
  ["ai", "the AI SDK", adapters.ai],
  ["mastra", "Mastra", adapters.mastra],
  ["langchain", "LangChain.js", adapters.langchain],
  ["openai-agents", "the OpenAI Agents SDK", adapters["openai-agents"]],
  ["mcp", "MCP", mcp],
];

/** A stream's frames are a flag byte, a length and a message. The flag marks the trailers. */
function decode(schema: DescMessage, bytes: Uint8Array, framed: boolean): unknown {
  const one = (data: Uint8Array) => ({ ...(toJson(schema, fromBinary(schema, data)) as object), sessionId: undefined });
  if (!framed) return one(bytes);
  const messages = [];
  // A frame is a flag byte, which is zero for a message, a 32-bit length and the message.
  let unread = Buffer.from(bytes);
  while (unread[0] === 0) {
    const end = 5 + unread.readUInt32BE(1);
    messages.push(one(unread.subarray(5, end)));
    unread = unread.subarray(end);
  }
  return messages.length === 1 ? messages[0] : messages;
}

function recorder(steps: Step[]): Meddler {
  return async (call, forward) => {
    const answer = await forward(call);
    const method = SandboxService.methods.find(({ name }) => name === call.method);
    if (!method || !/^(OpenSession|Run)/.test(method.name)) return answer;
    const body = Buffer.from(await answer.arrayBuffer());
    const framed = method.methodKind !== "unary";
    const detail = answer.ok ? decode(method.output, body, framed) : JSON.parse(body.toString());
    const title = !answer.ok ? "Refused: nothing ran" : method.name === "OpenSession" ? "Opened" : "Result and receipt";
    steps.push(
      { from: 1, to: 2, title: method.name, detail: decode(method.input, call.body, framed) },
      { from: 2, to: 1, title, detail, refused: !answer.ok },
    );
    return new Response(body, answer);
  };
}

for (const [file, title, driver] of frameworks) {
  test.skipIf(cannotRun(file))(`the page of ${file}`, async () => {
    const steps: Step[] = [];
    rig.proxy.meddle = recorder(steps);
    for (const [minimumIsolation, ...codes] of [
      ["process", "const orders = [120, 80, 45]", 'console.log("adding"); orders.reduce((a, b) => a + b)'],
      ["vm", "orders.length"],
    ] as const) {
      const turn = await driver({ client: rig.client, minimumIsolation });
      for (const code of codes) {
        steps.push({ from: 0, to: 1, title: `Call, with the floor at ${minimumIsolation}`, detail: { code } });
        const detail = await turn("page", code);
        const refused = steps.at(-1)?.refused ?? false;
        steps.push({ from: 1, to: 0, title: refused ? "Error" : "Checked result", detail, refused });
      }
      await turn.close?.();
    }
    const told = steps.filter(({ to }) => to === 0).map(({ title, detail }) => `${title} ${JSON.stringify(detail)}`);
    expect(told).toEqual(
      [/^Checked/, /^Checked.*245/, /^Error.*Nothing ran/].map((each) => expect.stringMatching(each)),
    );
    expect(steps.filter(({ title }) => title === "Result and receipt")).toHaveLength(2);

    const html = page(title, steps);
    expect(html).not.toContain(rig.daemon.token);
    if (process.env.PAGES_DIR) await writeFile(join(process.env.PAGES_DIR, `${file}.html`), html);
  });
}
