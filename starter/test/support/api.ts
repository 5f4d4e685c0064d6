import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

/**
 * Stands in for the application's server: its accounts, and an API that believes whatever it is sent. `tenants` has
 * each user's, and `grantsFile` is grants.yaml with this API's address.
 */
export async function startApi(tenants: Record<string, string>) {
  const received: { token: string; user: string; url: string; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const { url = "", headers } = request;
    const reply = (value: unknown) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));
    const asked = new URL(url, "http://api").searchParams.get("user");
    if (asked) {
      response.statusCode = tenants[asked] ? 200 : 404;
      return reply({ tenant: tenants[asked], token: `token-of-${asked}` });
    }
    received.push({ token: `${headers.authorization}`, user: `${headers["x-user"]}`, url, body: await text(request) });
    response.setHeader("link", `<http://${headers.host}/v1/orgs/globex/orders?page=2>; rel="next"`);
    return reply(url);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const dir = mkdtempSync(join(tmpdir(), "analyst-grants-"));
  const grantsFile = join(dir, "grants.yaml");
  const grants = readFileSync(new URL("../../grants.yaml", import.meta.url), "utf8");
  writeFileSync(grantsFile, grants.replace("https://api.example.com", origin).replace("[analyst]", "[default]"));

  function stop() {
    server.close();
    server.closeAllConnections();
    rmSync(dir, { recursive: true });
  }
  return { accountsUrl: `${origin}/accounts`, grantsFile, received, stop };
}
