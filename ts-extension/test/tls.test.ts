// The limit that docs/records.md states: a receipt is not signed, so only TLS stops one who recomputes it.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, fetch as undiciFetch } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { Plimsoll } from "../src/index.js";
import { startDaemon } from "./support/daemon.js";
import { forge } from "./support/meddlers.js";
import { startProxy } from "./support/proxy.js";
import { failure, useRig } from "./support/rig.js";

const rig = useRig();
const code = "6 * 7";

/** Makes a self-signed certificate for loopback, and a fetch that trusts it alone. */
function newIdentity() {
  const dir = mkdtempSync(join(tmpdir(), "plimsoll-tls-"));
  const [certFile, keyFile] = [join(dir, "cert.pem"), join(dir, "key.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", certFile, "-keyout", keyFile], { stdio: "pipe" });
  const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
  const dispatcher = new Agent({ connect: { ca: tls.cert } });
  onTestFinished(async () => {
    await dispatcher.destroy();
    rmSync(dir, { recursive: true });
  });
  const trusting = (url: string, init: object) => undiciFetch(url, { ...init, dispatcher });
  return { certFile, keyFile, tls, fetch: trusting as unknown as typeof fetch };
}

test("over plain HTTP, a proxy that recomputes the receipt is not caught", async () => {
  rig.proxy.meddle = forge;
  expect((await rig.client.run({ code })).value).toBe("forged");
});

test("TLS stops the same proxy", async () => {
  const genuine = newIdentity();
  const impostor = newIdentity();
  const settings = { PLIMSOLL_TLS_CERT: genuine.certFile, PLIMSOLL_TLS_KEY: genuine.keyFile };
  const { url, token, stop } = await startDaemon(settings, genuine.fetch);
  onTestFinished(stop);
  const proxy = await startProxy(url, { tls: impostor.tls, fetch: genuine.fetch });
  onTestFinished(proxy.stop);
  proxy.meddle = forge;

  expect((await new Plimsoll({ url, token, fetch: genuine.fetch }).run({ code })).value).toBe("42");

  const error = await failure(new Plimsoll({ url: proxy.url, token, fetch: genuine.fetch }).run({ code }));
  expect(error.message).toContain("SELF_SIGNED_CERT");
  expect(proxy.calls).toEqual([]);

  // Control: it was the certificate that stopped it.
  expect((await new Plimsoll({ url: proxy.url, token, fetch: impostor.fetch }).run({ code })).value).toBe("forged");
});
