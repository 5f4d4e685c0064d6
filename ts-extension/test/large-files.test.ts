// A file of 200 MiB goes in and comes out from Node, a browser and the command line, with a daemon's default limits.
// cmd/plimsolld has the same test for the Go client.

import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { createWriteStream, openAsBlob } from "node:fs";
import { mkdtemp, readFile, rm, truncate, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Writable } from "node:stream";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import type * as sdk from "../src/index.js";
import { downloadFile, type Session, uploadFile } from "../src/index.js";
import { hash } from "../src/record/digest.js";
import { bundle } from "./support/bundle.js";
import { useChromium, useSite } from "./support/chromium.js";
import { binary } from "./support/daemon.js";
import { failure, refused, useRig } from "./support/rig.js";

declare const plimsoll: typeof sdk;

vi.setConfig({ testTimeout: 300_000 });
const bin = dirname(binary);
const size = 200 * 2 ** 20;
const site = useSite(() => `<input type="file">`);
const { newPage, inChromium } = useChromium();

let dir: string;
let sha256: string;
beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), "plimsoll-files-"));
  const content = randomBytes(size);
  sha256 = await hash(content);
  await writeFile(join(dir, "large"), content);
  await writeFile(join(dir, "too-large"), "");
  await truncate(join(dir, "too-large"), 256 * 2 ** 20 + 1);
});
afterAll(() => rm(dir, { recursive: true, force: true }));

const providers: [string, Record<string, string>][] = [["wasm", {}]];
// In CI a missing engine is a failure.
if (process.env.DOCKER_HOST || process.env.CI) {
  providers.push(["gVisor", { SANDBOX_PROVIDER: "docker", SANDBOX_DOCKER_RUNTIME: "runsc" }]);
}

describe.each(providers)("on %s", (_, settings) => {
  const rig = useRig(() => ({ ...settings, PLIMSOLL_ALLOWED_ORIGINS: site.url }));

  async function open() {
    const session = await rig.direct.openSession();
    onTestFinished(() => session.close());
    return session;
  }

  async function expectCodeToSee(session: Session) {
    expect((await session.run({ code: `require("fs").statSync("large").size` })).value).toBe(String(size));
  }

  test("from Node", async () => {
    const session = await open();
    await uploadFile(session, "large", await openAsBlob(join(dir, "large")));
    await expectCodeToSee(session);
    const { body } = await downloadFile(session, "large");
    await body.pipeTo(Writable.toWeb(createWriteStream(join(dir, "node"))));
    expect(await hash(await readFile(join(dir, "node")))).toBe(sha256);

    const watched = await rig.client.session(session.id);
    const error = await failure(uploadFile(watched, "large", await openAsBlob(join(dir, "too-large"))));
    expect(error).toMatchObject({ ...refused("request"), message: expect.stringContaining("256 MiB") });
    expect(rig.proxy.calls.filter(({ body }) => body.length > 1000)).toEqual([]);
  });

  inChromium("from a browser, with a session token", async () => {
    const session = await open();
    const page = await newPage();
    await page.goto(site.url);
    await page.addScriptTag({ content: (await bundle).code });
    await page.setInputFiles("input", join(dir, "large"));
    const cameBack = await page.evaluate(
      async ({ url, token, sessionId }) => {
        const session = await new plimsoll.Plimsoll({ url, token }).session(sessionId);
        await plimsoll.uploadFile(session, "large", document.querySelector("input")?.files?.[0] ?? "");
        const { body } = await plimsoll.downloadFile(session, "large");
        const digest = await crypto.subtle.digest("SHA-256", await new Response(body).arrayBuffer());
        return [...new Uint8Array(digest)];
      },
      { url: rig.daemon.url, ...(await session.mintToken()) },
    );
    expect(Buffer.from(cameBack).toString("hex")).toBe(sha256);
    await expectCodeToSee(session);
  });

  test("from the command line", async () => {
    const session = await open();
    const env = { PLIMSOLL_URL: rig.daemon.url, PLIMSOLL_TOKEN: rig.daemon.token };
    const files = (verb: string, ...args: string[]) =>
      promisify(execFile)(join(bin, "plimsoll"), ["files", verb, "--id", session.id, ...args], { env, cwd: dir });
    await files("put", "large");
    await expectCodeToSee(session);
    await files("get", "large", session.id);
    expect(await hash(await readFile(join(dir, session.id)))).toBe(sha256);
    expect((await failure(files("put", "too-large"))).message).toContain("256 MiB");
  });
});
