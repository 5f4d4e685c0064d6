import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { useRig } from "./rig.js";

export const secret = "the-credential-of-the-test-api";
export const refundRoute = { method: "POST", path: "/refunds", approval: true };
export const declarations = "/** Like ```{id: 1}```. */\ninterface Order { id: number }";

function grantsFile(url: string, moreRoutes: object[]) {
  const common = { base_url: url, callers: ["default"], credential: { env: "API_TOKEN" }, allow_in_sessions: true };
  const routes = [
    { method: "GET", path: "/orders", query: ["page"] },
    { method: "POST", path: "/orders/{id}" },
    { method: "POST", path: "/hang" },
    ...moreRoutes,
  ];
  const grants = {
    crm: { ...common, description: "The shop's orders.", declarations, routes },
    billing: { ...common, routes: [{ method: "GET", path: "/invoices" }] },
    own: {
      ...common,
      credential: { from_request: true },
      bind: { headers: { "X-User": "user" }, params: { org: "tenant" } },
      routes: [{ method: "GET", path: "/own/{org}" }],
    },
    once: { ...common, allow_in_sessions: false, routes: [{ method: "GET", path: "/report" }] },
  };
  return JSON.stringify({ grants });
}

/** Gives a test file an API on loopback, and a daemon with the grants crm, billing, own and once for it. `moreRoutes` are crm's. */
export function useApiRig(settings: Record<string, string> = {}, moreRoutes: object[] = []) {
  /** What the API has received in this test with the right credential. Under /own, any is right, and is noted. */
  const received: string[] = [];
  const server = createServer(async (request, response) => {
    const { method, url = "", headers } = request;
    const body = await text(request);
    if (url.startsWith("/own/")) {
      received.push(`${headers.authorization} ${headers["x-user"]} ${url}`);
      return void response.writeHead(204).end();
    }
    if (headers.authorization !== `Bearer ${secret}`) return void response.writeHead(401).end();
    received.push(`${method} ${url} ${body}`.trimEnd());
    if (url === "/hang") return;
    if (url === "/orders") response.setHeader("link", `<http://${headers.host}/orders?page=2>; rel="next"`);
    response.writeHead(method === "POST" ? 201 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify([url]));
  });

  let dir = "";
  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    dir = await mkdtemp(join(tmpdir(), "plimsoll-grants-"));
    await writeFile(
      join(dir, "grants.json"),
      grantsFile(`http://127.0.0.1:${(server.address() as AddressInfo).port}`, moreRoutes),
    );
  });
  beforeEach(() => {
    received.length = 0;
  });
  afterAll(async () => {
    server.close();
    server.closeAllConnections();
    await rm(dir, { recursive: true, force: true });
  });
  const grantSettings = () => ({ PLIMSOLL_GRANTS_FILE: join(dir, "grants.json"), API_TOKEN: secret });
  const rig = useRig(() => ({ ...grantSettings(), ...settings }));
  return { rig, received, grantSettings };
}
