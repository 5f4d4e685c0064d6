import "@trigger.dev/sdk/ai/test";

import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { signChat } from "../src/identity.js";
import { sandbox } from "../src/sandbox.js";
import { startApi } from "./support/api.js";
import { startChat } from "./support/chat.js";
import { Daemon } from "./support/daemon.js";

const tenants: Record<string, string> = { ann: "acme", bob: "globex" };
const api = await startApi(tenants);
const daemon = new Daemon({ SANDBOX_PROVIDER: "wasm", PLIMSOLL_GRANTS_FILE: api.grantsFile });
beforeAll(() => daemon.start());
afterAll(() => daemon.stop().then(api.stop));
beforeEach(() => {
  vi.stubEnv("ANALYST_MIN_ISOLATION", "process");
  vi.stubEnv("ACCOUNTS_URL", api.accountsUrl);
  api.received.length = 0;
});

/** Runs one cell, in a run of its own. */
async function turn(user: string, code: string, chatId = `chat-of-${user}`, clientData = signChat(chatId, user)) {
  const chat = startChat({ chatId, clientData });
  try {
    return await chat.ask({ text: "Go on", code });
  } finally {
    await chat.close();
  }
}

const orders = 'await host.get("/orgs/{org}/orders")';

test("each user's chat reaches the API with that user's token and tenant", async () => {
  for (const user of ["ann", "bob"]) await turn(user, `${orders}; await host.get("/invoices")`);
  expect(api.received.map(({ token, user, url }) => `${token} ${user} ${url}`)).toEqual([
    "Bearer token-of-ann ann /v1/orgs/acme/orders",
    "Bearer token-of-ann ann /v1/invoices?org=acme",
    "Bearer token-of-bob bob /v1/orgs/globex/orders",
    "Bearer token-of-bob bob /v1/invoices?org=globex",
  ]);
  expect(daemon.log).not.toContain("token-of-");
});

// Each is tried by ann, and then by bob, for whom it is an ordinary call. That shows why ann's was refused.
test.each([
  'host.get("/orgs/globex/orders")',
  'host.get("/orgs/%67lobex/orders")',
  'host.get("/invoices?org=globex")',
  'host.get("/invoices?org={org}&org=globex")',
  'host.post("/orgs/{org}/notes", { org: "globex" })',
  'host.post("/orgs/{org}/notes", { note: { Org: "globex" } })',
  'host.post("/orgs/{org}/notes", new URLSearchParams({ org: "globex" }))',
  'host.request("GET", "/orgs/{org}/orders").then((page) => host.get(page.links.next))',
])("ann cannot act in bob's tenant with %s", async (call) => {
  expect((await turn("ann", `await ${call}`)).output?.error).toMatch(/fixed for this user/);
  expect(JSON.stringify(api.received)).not.toContain("globex");
  expect((await turn("bob", `await ${call}`)).output?.error).toBeUndefined();
  expect(JSON.stringify(api.received)).toContain("globex");
});

test.each([
  'host.get("/orgs/{org}/orders", { headers: { "X-User": "bob" } })',
  'host.get("/orgs/{org}/orders", { headers: { X_User: "bob" } })',
  'fetch("/orgs/{org}/orders", { headers: { Authorization: "Bearer token-of-bob" } })',
  'host.get("/orgs/acme/../globex/orders")',
  'host.get("/orgs/acme%2F..%2Fglobex/orders")',
  'host.get("/orgs/{org}/orders?org=globex")',
])("ann cannot send %s", async (call) => {
  expect((await turn("ann", `await ${call}`)).output?.error).toMatch(/HostError/);
  expect(api.received).toEqual([]);
});

test("the browser cannot make ann's chat act as bob", async () => {
  await turn("ann", "1");
  const forged = await turn("ann", orders, "chat-of-ann", { ...signChat("chat-of-ann", "ann"), userId: "bob" });
  expect(forged.output).toBeUndefined();

  const session = await sandbox().session({ chatId: "chat-of-ann", clientData: signChat("chat-of-ann", "ann") });
  const { token, sessionId } = (await session?.mintToken()) ?? { sessionId: "" };
  const page = new Plimsoll({ token });
  const asBob = { code: orders, credentials: { app: "token-of-bob" } };
  await expect((await page.session(sessionId)).run(asBob)).rejects.toThrow(/cannot send credentials/);
  await expect(page.openSession({ user: "bob", attributes: { tenant: "globex" } })).rejects.toThrow(/session token/);
  expect(api.received).toEqual([]);
});

test("a user who has moved to another tenant, or has been removed, runs nothing more in the chat", async () => {
  tenants.cy = "acme";
  await turn("cy", "1");
  tenants.cy = "globex";
  expect((await turn("cy", orders)).error).toMatch(/other attributes/);
  delete tenants.cy;
  expect((await turn("cy", orders)).error).toMatch(/attributes function failed/);
  expect(api.received).toEqual([]);
});
