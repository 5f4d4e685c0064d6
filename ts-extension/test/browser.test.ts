import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { build } from "rolldown";
import { expect, onTestFinished, test } from "vitest";
import type * as sdk from "../src/index.js";
import { editRunAnswer, flipByte } from "./support/meddlers.js";
import { useRig } from "./support/rig.js";

const rig = useRig();

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((dir) => [join(dir, "chromium"), join(dir, "chromium-browser")])
  .find((path) => existsSync(path));

async function bundleRoot() {
  const { output } = await build({
    input: fileURLToPath(new URL("../src/index.ts", import.meta.url)),
    platform: "browser",
    write: false,
    output: { format: "iife", name: "plimsoll" },
  });
  return output[0];
}

test("the root export needs only protobuf and Connect", async () => {
  const { imports, moduleIds } = await bundleRoot();
  const packages = moduleIds.flatMap((id) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(id)?.[1] ?? []);
  expect(new Set(packages)).toEqual(new Set(["@bufbuild/protobuf", "@connectrpc/connect", "@connectrpc/connect-web"]));
  expect(imports).toEqual([]);
});

test("in Chromium, the client verifies real calls and catches a changed one", async ({ skip }) => {
  if (!executablePath) {
    if (process.env.CI) throw new Error("CI is set, and there is no chromium on PATH");
    console.warn("Skipping the browser test: there is no chromium on PATH.");
    skip();
  }
  const { code: script } = await bundleRoot();
  // The page's streamed calls pass, and its unary call is changed.
  const tamper = editRunAnswer(({ result }) => flipByte(result?.stdout?.head));
  rig.proxy.meddle = async (call, forward) => {
    if (call.path.startsWith("/plimsoll.v1.")) return tamper(call, forward);
    const [type, body] = call.path === "/sdk.js" ? ["javascript", script] : ["html", '<script src="/sdk.js"></script>'];
    return new Response(body, { headers: { "content-type": `text/${type}; charset=utf-8` } });
  };

  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(rig.proxy.url);

  const seen = await page.evaluate(async (token) => {
    const { Plimsoll } = (globalThis as unknown as { plimsoll: typeof sdk }).plimsoll;
    const session = await new Plimsoll({ url: location.origin, token }).openSession({ key: "browser" });
    const streamed: string[] = [];
    const onOutput = (chunk: sdk.OutputChunk) => streamed.push(chunk.text);
    await session.run({ code: "const n = 6", onOutput });
    const { value, record } = await session.run({ code: "console.log('é'); n * 7", onOutput });
    const check = await session.run({ code: "console.log(n)" }).catch((error) => error.check);
    return { value, record, streamed: streamed.join(""), check };
  }, rig.daemon.token);

  const records = await (await rig.direct.openSession({ key: "browser" })).records();
  expect(seen).toEqual({ value: "42", record: records[1], streamed: "é\n", check: "section" });
});
