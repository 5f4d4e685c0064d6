import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import type * as sdk from "../src/index.js";
import { bundle } from "./support/bundle.js";
import { useChromium, useSite } from "./support/chromium.js";
import { endless, useRig } from "./support/rig.js";

declare const plimsoll: typeof sdk;

const listed = useSite();
const unlisted = useSite();
const rig = useRig(() => ({ PLIMSOLL_ALLOWED_ORIGINS: listed.url }));
const { newPage, inChromium } = useChromium();

async function pageOn(site: { url: string }) {
  const page = await newPage();
  await page.goto(site.url);
  await page.addScriptTag({ content: (await bundle).code });
  return page;
}

/** Sends a cell with no client in the way, so that the refusal is the daemon's. */
function post(page: Page, token: string, sessionId: string) {
  return page.evaluate(
    async ({ url, token, sessionId }) => {
      const answer = await fetch(`${url}/plimsoll.v1.SandboxService/Run`, {
        method: "POST",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: JSON.stringify({ protocol: 1, sessionId, code: { language: "LANGUAGE_JAVASCRIPT", source: "6 * 7" } }),
      }).catch(() => undefined);
      const body = await answer?.json();
      return answer ? `${answer.status} ${body.message ?? body.result.value}` : "blocked";
    },
    { url: rig.daemon.url, token, sessionId },
  );
}

test("the root export needs only protobuf, Connect and the hashes", async () => {
  const { imports, moduleIds } = await bundle;
  const packages = moduleIds.flatMap((id) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(id)?.[1] ?? []);
  const needed = ["@bufbuild/protobuf", "@connectrpc/connect", "@connectrpc/connect-web", "@noble/hashes"];
  expect(new Set(packages)).toEqual(new Set(needed));
  expect(imports).toEqual([]);
});

inChromium("a page on a listed origin streams a cell and verifies it", async () => {
  const session = await rig.direct.openSession();
  const page = await pageOn(listed);
  const seen = await page.evaluate(
    async ({ url, token, sessionId, endless }) => {
      const session = await new plimsoll.Plimsoll({ url, token }).session(sessionId);
      // Only its first output stops this cell, so that output came while it ran.
      const stop = new AbortController();
      const { outcome } = await session.run({ code: endless, signal: stop.signal, onOutput: () => stop.abort() });
      let streamed = "";
      const { value, record } = await session.run({
        code: "console.log('é'); 6 * 7",
        onOutput: ({ text }) => {
          streamed += text;
        },
      });
      return { outcome, streamed, value, record };
    },
    { url: rig.daemon.url, ...(await session.mintToken()), endless },
  );
  expect(seen).toEqual({ outcome: "interrupted", streamed: "é\n", value: "42", record: (await session.records())[1] });
});

inChromium("an origin that is not listed is refused, and so is a caller's own token", async () => {
  const session = await rig.direct.openSession();
  const { token } = await session.mintToken();
  const page = await pageOn(listed);
  expect(await post(await pageOn(unlisted), token, session.id)).toBe("blocked");
  expect(await post(page, rig.daemon.token, session.id)).toMatch(/^403 .*needs a session token/);
  expect(await session.records()).toEqual([]);
  expect(await post(page, token, session.id)).toBe("200 42");
});

inChromium("a session token reaches no other session, and no fresh sandbox", async () => {
  const [own, other] = [await rig.direct.openSession(), await rig.direct.openSession()];
  const { token } = await own.mintToken();
  const page = await pageOn(listed);
  expect(await post(page, token, own.id)).toBe("200 42");
  expect(await post(page, token, other.id)).toMatch(/^403 .*its own session/);
  expect(await post(page, token, "")).toMatch(/^403 .*its own session/);
  expect(await other.records()).toEqual([]);
});

inChromium("a session token does not outlive its expiry", async () => {
  const session = await rig.direct.openSession();
  const page = await pageOn(listed);
  const [brief, lasting] = [await session.mintToken({ lifetimeMs: 200 }), await session.mintToken()];
  await sleep(brief.expiresMs - Date.now() + 20);
  expect(await post(page, brief.token, session.id)).toMatch(/^401 .*expired/);
  expect(await session.records()).toEqual([]);
  expect(await post(page, lasting.token, session.id)).toBe("200 42");
});
