// Signs checked calls into a bundle. It works only on Node, because it starts plimsoll-attest. The key stays in that
// process, which checks each call again before it signs.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Queue } from "./queue.js";
import type { CheckedCall } from "./types.js";
import { onlyOptions, wellFormed } from "./validate.js";

export interface BundleOptions {
  /** The bundle to add to, or to make. */
  file: string;
  /** The file that `plimsoll-attest keygen` wrote. */
  keyFile: string;
  /** Default: `plimsoll-attest`, on the path. */
  program?: string | undefined;
  /** Where to fetch a session's calls that other clients made. Default: `PLIMSOLL_URL` and `PLIMSOLL_TOKEN`. */
  url?: string | undefined;
  token?: string | undefined;
}

/** An open file of signed calls. See docs/attest.md. */
export interface Bundle {
  /** For a client's `onCall`. It resolves once the call is signed and on the disk. */
  add(call: CheckedCall): Promise<void>;
  /**
   * Waits for the calls that were added, and ends the signer. Until then no other process can add to the bundle, and
   * this one does not exit.
   */
  close(): Promise<void>;
}

/** Starts `plimsoll-attest sign --stdin`. Rejects if the key or the bundle cannot be used. */
export async function openBundle(options: BundleOptions): Promise<Bundle> {
  onlyOptions(options, ["file", "keyFile", "program", "url", "token"]);
  const { file, keyFile, program = "plimsoll-attest", url, token } = options;
  const args = ["sign", "--stdin", `--bundle=${wellFormed("file", file)}`, `--key=${wellFormed("keyFile", keyFile)}`];
  const child = spawn(program, args, {
    env: { ...process.env, ...(url && { PLIMSOLL_URL: url }), ...(token && { PLIMSOLL_TOKEN: token }) },
  });
  let log = "";
  const keepInLog = (text: unknown) => {
    log = `${log}${text}`.slice(-4096);
  };
  child.on("error", keepInLog);
  child.stderr.on("data", keepInLog);
  // A failed write means that the signer has ended, which `readAnswer` reports.
  child.stdin.on("error", () => {});
  const closed = new Promise<void>((resolve) => child.on("close", () => resolve()));
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();

  /** The signer prints one line when it is ready, and one for each call: "ok", or "error: " and the reason. */
  async function readAnswer(): Promise<void> {
    const { value, done } = await answers.next();
    if (done) {
      await closed;
      throw new Error(`the signer has ended: ${log.trim()}`);
    }
    if (value !== "ok") throw new Error(value.replace(/^error: /, ""));
  }

  await readAnswer();
  const queue = new Queue();
  return {
    add: (call) =>
      queue.add(() => {
        child.stdin.write(`${JSON.stringify(call)}\n`);
        return readAnswer();
      }),
    close: () =>
      queue.add(() => {
        child.stdin.end();
        return closed;
      }),
  };
}
