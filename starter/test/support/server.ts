import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { onTestFinished, vi } from "vitest";
import { downloadRoute } from "../../src/downloads.js";
import { withDownloadLinks } from "../../src/links.js";

/** Stands in for the application's storage, until the test ends. It returns a function that stores a CSV file. */
export async function startStorage() {
  const stored = new Map<string, Buffer>();
  const requested: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    requested.push(url);
    response.statusCode = stored.has(url) ? 200 : 404;
    response.setHeader("content-encoding", "gzip");
    response.end(stored.get(url));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  vi.stubEnv("ATTACHMENTS_URL", `${origin}/uploads`);

  function put(filename: string, content: string | Buffer, folder = "uploads") {
    const path = `/${folder}/${crypto.randomUUID()}`;
    stored.set(path, gzipSync(content, { level: 1 }));
    return { type: "file" as const, mediaType: "text/csv", filename, url: origin + path };
  }
  return { put, requested };
}

/** Follows the first link of the model's answer, as the browser of this signed-in user would. */
export function followLink(chatId: string, answer: string, user: string | undefined): Promise<Response> {
  const [, href = ""] = /\]\((\S+)\)/.exec(withDownloadLinks(chatId, answer)) ?? [];
  return downloadRoute(async () => user)(new Request(new URL(href, "https://app.invalid")));
}
