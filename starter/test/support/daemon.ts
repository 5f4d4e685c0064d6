import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const checkoutBin = fileURLToPath(new URL("../../../bin", import.meta.url));

/** A real plimsolld on a free loopback port and with a temporary state directory. */
export class Daemon {
  readonly #settings: NodeJS.ProcessEnv;
  readonly #token = randomUUID();
  readonly #stateDir = mkdtempSync(join(tmpdir(), "analyst-"));
  readonly #signingSecret = randomUUID();
  /** All that it has logged, in all its starts. */
  log = "";
  #address = "127.0.0.1:0";
  #kill: (signal?: NodeJS.Signals) => Promise<void> = async () => {};

  /** `settings` choose the provider. */
  constructor(settings: NodeJS.ProcessEnv = { SANDBOX_PROVIDER: "wasm" }) {
    this.#settings = settings;
  }

  /** Starts it, and points this process at it in place of whatever daemon and secret the environment names. */
  async start(): Promise<void> {
    const child = this.#spawn();
    let log = "";
    let ended = false;
    child.stderr?.on("data", (text) => {
      log += text;
      this.log += text;
    });
    child.on("error", ({ message }) => {
      log += `${message}. Build it with "make build" in plimsoll's checkout, and put it on PATH or set PLIMSOLLD_BIN.`;
    });
    const closed = new Promise((resolve) => child.on("close", resolve)).then(() => {
      ended = true;
    });
    this.#kill = (signal = "SIGKILL") => {
      child.kill(signal);
      return closed;
    };

    const deadline = Date.now() + 50_000;
    while (!ended && Date.now() < deadline) {
      await sleep(20);
      const url = /msg=listening .*?url=(\S+)\s/.exec(log)?.[1];
      if (!url) continue;
      const ready = await fetch(`${url}/readyz`).catch(() => undefined);
      if (!ready?.ok) continue;
      // A restart listens on the same port, so that clients find it again.
      this.#address = new URL(url).host;
      process.env.PLIMSOLL_URL = url;
      process.env.PLIMSOLL_TOKEN = this.#token;
      process.env.CHAT_SIGNING_SECRET = this.#signingSecret;
      return;
    }
    await this.stop();
    throw new Error(`plimsolld did not start:\n${log}`);
  }

  /** Kills the daemon with no chance to save anything, and starts it again on the same state directory. */
  async crashAndRestart(): Promise<void> {
    await this.#kill();
    await this.start();
  }

  /** With "SIGTERM", the daemon first removes the sandboxes that it holds ready. */
  async stop(signal?: NodeJS.Signals): Promise<void> {
    await this.#kill(signal);
    rmSync(this.#stateDir, { recursive: true, force: true });
  }

  #spawn(): ChildProcess {
    const { PATH, HOME, XDG_CACHE_HOME, PLIMSOLLD_BIN } = process.env;
    return spawn(PLIMSOLLD_BIN || "plimsolld", {
      stdio: ["ignore", "ignore", "pipe"],
      env: {
        PATH: [PATH, checkoutBin].join(delimiter),
        HOME,
        XDG_CACHE_HOME,
        ...this.#settings,
        PLIMSOLL_ADDR: this.#address,
        PLIMSOLL_TOKEN: this.#token,
        PLIMSOLL_STATE_DIR: this.#stateDir,
      },
    });
  }
}
