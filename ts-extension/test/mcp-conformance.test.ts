// The server scenarios of @modelcontextprotocol/conformance, against `plimsoll mcp --http`.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { serveHttp } from "./support/mcp.js";

const applicable = [
  "server-initialize",
  "ping",
  "tools-list",
  "resources-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];

const excluded = {
  "They call the reference server's own tools and resources by name. mcp.test.ts does the same with ours.": [
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-mixed-content",
    "tools-call-error",
    "tools-call-with-progress",
    "json-schema-2020-12",
    "resources-read-text",
    "resources-read-binary",
    "resources-templates-read",
  ],
  "No result has audio or an embedded resource.": ["tools-call-audio", "tools-call-embedded-resource"],
  "They call the reference server's tools that ask the client. mcp-approvals.test.ts asks with ours.": [
    "tools-call-sampling",
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
  ],
  "Streams cannot be resumed, which is optional.": ["server-sse-polling"],
  "The server declares no logging, completions, subscriptions or prompts.": [
    "logging-set-level",
    "tools-call-with-logging",
    "completion-complete",
    "resources-subscribe",
    "resources-unsubscribe",
    "prompts-list",
    "prompts-get-simple",
    "prompts-get-with-args",
    "prompts-get-embedded-resource",
    "prompts-get-with-image",
  ],
};

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const suite = path("../node_modules/@modelcontextprotocol/conformance/dist/index.js");
/** The suite needs Node 22. If this one is older, it runs on the one that the Makefile would take. */
const node =
  Number.parseInt(process.versions.node, 10) >= 22
    ? process.execPath
    : process.env.NODE24 || path("../../.tools/node24/bin/node");

const conformance = async (...args: string[]) => (await promisify(execFile)(node, [suite, ...args])).stdout;

/** The suite cannot send a token, so a proxy adds one, and leaves Host and Origin as they are. */
async function withToken(url: URL, token: string): Promise<string> {
  const proxy = createServer((from, to) => {
    const headers = { ...from.headers, authorization: `Bearer ${token}` };
    const onward = request(url, { method: from.method, headers }, (answer) => {
      answer.pipe(to.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    from.pipe(onward.on("error", () => to.destroy()));
  });
  onTestFinished(() => proxy.close().closeAllConnections());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/mcp`;
}

describe.skipIf(!existsSync(node) && !process.env.CI)("conformance", () => {
  test("every scenario is either run or excluded for a reason", async () => {
    const all = (await conformance("list", "--server")).match(/(?<=^ {2}- )\S+/gm);
    expect(all?.sort()).toEqual([...applicable, ...Object.values(excluded).flat()].sort());
  });

  test.each(applicable)("%s", async (scenario) => {
    const { url, tokens } = await serveHttp(["--min-isolation", "process"]);
    const report = await conformance("server", "--url", await withToken(url, tokens.alice), "--scenario", scenario);
    expect(report).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  });
});
