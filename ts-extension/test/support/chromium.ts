import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, beforeAll, onTestFinished, test } from "vitest";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((dir) => [join(dir, "chromium"), join(dir, "chromium-browser")])
  .find((path) => existsSync(path));

/** Gives a test file one Chromium, which can reach only 127.0.0.1, and a `test` that is skipped without it. */
export function useChromium() {
  let browser: Browser;
  beforeAll(async () => {
    if (!executablePath) {
      if (process.env.CI) throw new Error("CI is set, and there is no chromium on PATH");
      return console.warn("Skipping the browser tests: there is no chromium on PATH.");
    }
    const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
    browser = await chromium.launch({ executablePath, args });
  });
  afterAll(() => browser?.close());

  async function newPage(options?: BrowserContextOptions) {
    const context = await browser.newContext(options);
    onTestFinished(() => context.close());
    return context.newPage();
  }
  const inChromium = (name: string, body: () => Promise<void>) => test(name, { skip: !executablePath }, body);
  return { newPage, inChromium };
}

/** Gives a test file another origin, which answers every path with one page, and notes the paths. */
export function useSite(html: () => string | Promise<string> = () => "") {
  const site = { url: "", requested: [] as string[] };
  const server = createServer(async (request, response) => {
    site.requested.push(request.url ?? "");
    response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(await html());
  });
  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    site.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  afterAll(() => {
    server.close();
    server.closeAllConnections();
  });
  return site;
}
