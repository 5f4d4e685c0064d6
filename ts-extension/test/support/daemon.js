import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const binary = process.env.PLIMSOLLD_BIN || fileURLToPath(new URL("../../../bin/plimsolld", import.meta.url));
const startMs = 50_000;

/** @typedef {{ url: string, token: string, log(): string, stop(): Promise<void>, restart: Restart }} Daemon */
/** @typedef {(signal: NodeJS.Signals, meanwhile?: () => unknown) => Promise<void>} Restart */

/**
 * Starts a real daemon with the wasm provider on a free loopback port.
 * @param {Record<string, string>} [settings]
 * @param {typeof fetch} [probe] The fetch that asks whether it is ready.
 * @returns {Promise<Daemon>}
 */
export async function startDaemon(settings = {}, probe = fetch) {
  const token = randomBytes(24).toString("hex");
  const stateDir = await mkdtemp(join(tmpdir(), "plimsoll-"));
  const removeState = () => rm(stateDir, { recursive: true, force: true });
  const all = { PLIMSOLL_TOKEN: token, PLIMSOLL_ADDR: "127.0.0.1:0", PLIMSOLL_STATE_DIR: stateDir, ...settings };
  let running = await launch(all, probe).catch(async (error) => {
    await removeState();
    throw error;
  });
  const { url } = running;
  return {
    url,
    token,
    log: () => running.log(),
    stop: () => running.end("SIGTERM").then(removeState),
    async restart(signal, meanwhile) {
      await running.end(signal);
      await meanwhile?.();
      running = await launch({ ...all, PLIMSOLL_ADDR: new URL(url).host }, probe);
    },
  };
}

/**
 * @param {Record<string, string>} settings
 * @param {typeof fetch} probe
 */
async function launch(settings, probe) {
  // The settings of a daemon that the user runs must not reach this one.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(PLIMSOLL|SANDBOX)_/.test(name));
  const child = spawn(binary, [], {
    stdio: ["ignore", "ignore", "pipe"],
    env: { ...Object.fromEntries(inherited), SANDBOX_PROVIDER: "wasm", ...settings },
  });

  let log = "";
  let running = true;
  child.on("error", (error) => {
    log += `${error.message}\nBuild it with "make build", or set PLIMSOLLD_BIN.\n`;
  });
  createInterface({ input: child.stderr }).on("line", (line) => {
    log += `${line}\n`;
  });
  const closed = new Promise((resolve) => child.on("close", resolve)).then(() => {
    running = false;
  });

  /** @param {NodeJS.Signals} signal */
  async function end(signal) {
    child.kill(signal);
    const force = setTimeout(() => child.kill("SIGKILL"), 10_000);
    await closed;
    clearTimeout(force);
  }

  const deadline = Date.now() + startMs;
  while (running && Date.now() < deadline) {
    await sleep(20);
    const url = /msg=listening .*?url=(\S+)/.exec(log)?.[1];
    if (!url) continue;
    const answer = await probe(`${url}/readyz`).catch(() => undefined);
    if (answer?.ok) return { url, end, log: () => log };
  }
  await end("SIGTERM");
  throw new Error(`plimsolld did not become ready:\n${log}`);
}
