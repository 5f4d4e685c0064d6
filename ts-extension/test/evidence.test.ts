import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { openBundle } from "../src/attest.js";
import { type CheckedCall, Plimsoll, resume, runPausable, runWithTools } from "../src/index.js";
import { startDaemon } from "./support/daemon.js";
import { failure, mayHaveRun, refused, useRig } from "./support/rig.js";

const rig = useRig();
const program = fileURLToPath(new URL("../../bin/plimsoll-attest", import.meta.url));
const attest = (...args: string[]) => execFileSync(program, args, { encoding: "utf8" });

function files() {
  const dir = mkdtempSync(join(tmpdir(), "plimsoll-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  attest("keygen", join(dir, "key"));
  return { program, file: join(dir, "bundle"), keyFile: join(dir, "key") };
}

test("every checked call reaches a bundle, which verifies and replays", async () => {
  const { url, token } = rig.daemon;
  const options = files();
  const bundle = await openBundle({ ...options, url, token });
  const client = new Plimsoll({ url, token, onCall: bundle.add });
  await (await rig.direct.openSession({ key: "signed" })).run({ code: "const earlier = 1" });
  const session = await client.openSession({ key: "signed", minimumIsolation: "process" });
  const deterministic = { seed: 2n ** 64n - 1n, clockMs: 1000 };
  const results = await Promise.all([
    session.writeFiles({ "a.bin": Uint8Array.of(255) }),
    session.run({ code: "earlier + Math.random()", deterministic }),
    client.run({ code: "Date.now()", deterministic }),
  ]);
  await bundle.close();
  expect(results[2].value).toBe("1000");
  expect((await session.callAt(3)).request.deterministic).toEqual(deterministic);
  expect(attest("replay", "--key", `${options.keyFile}.pub`, options.file)).toContain("4 the same, 0 skipped");
  expect(await failure(client.run({ code: "1" }))).toMatchObject(mayHaveRun);
});

test("a replay gives a cell its recorded answers, and the command shows its pauses", async () => {
  const { url, token } = rig.daemon;
  const options = files();
  const bundle = await openBundle({ ...options, url, token });
  const session = await new Plimsoll({ url, token, onCall: bundle.add }).openSession({ key: "paused" });
  let calls = 0;
  const code = "const n = await tools.next({ a: 1 }) + await tools.next(); n";
  await runWithTools(session, { code, tools: { next: () => ++calls * 14 } });
  await runPausable(session, { code: "await tools.next()", tools: ["next"] });
  await resume(session, { sequence: 4, cancel: true });
  await runPausable(session, { code: "await tools.next({ n })", tools: ["next"] });
  await bundle.close();
  expect(attest("replay", "--key", `${options.keyFile}.pub`, options.file)).toContain("6 the same, 0 skipped");

  const env = { PLIMSOLL_URL: url, PLIMSOLL_TOKEN: token };
  const shown = execFileSync(join(program, "../plimsoll"), ["sessions", "show", "paused"], { env, encoding: "utf8" });
  expect(shown).toMatch(/calls: +6,/);
  execFileSync(join(program, "../plimsoll"), ["sessions", "cancel", "paused"], { env });
  expect((await (await rig.direct.session(session.id)).run({ code: "n" })).value).toBe("42");
  expect(shown).toMatch(/paused: +at record #6.*1:output.*cancel.*waits for 1: tools\.next\(\{\\?"n\\?":42\}\)/s);
});

test("a replay goes on past a pause that expired", async () => {
  const { url, token, stop } = await startDaemon({ PLIMSOLL_PAUSE_LIMIT: "1s" });
  onTestFinished(stop);
  const options = files();
  const bundle = await openBundle({ ...options, url, token });
  const session = await new Plimsoll({ url, token, onCall: bundle.add }).openSession();
  await runPausable(session, { code: "var n = 6; await tools.never(); n = 0", tools: ["never"] });
  await expect.poll(async () => (await session.info()).pause, { timeout: 30_000 }).toBeUndefined();
  expect((await session.run({ code: "n * 7" })).value).toBe("42");
  await bundle.close();
  expect(attest("replay", "--key", `${options.keyFile}.pub`, options.file)).toContain("2 the same, 0 skipped");
});

test("the signer checks a call for itself", async () => {
  const calls: CheckedCall[] = [];
  await new Plimsoll({ url: rig.daemon.url, token: rig.daemon.token, onCall: (call) => calls.push(call) }).run({
    code: "40 + 2",
  });
  const options = files();
  const bundle = await openBundle(options);
  onTestFinished(bundle.close);
  const forged = JSON.parse(JSON.stringify(calls[0]).replace('"value":"42"', '"value":"43"'));
  await expect(bundle.add(forged)).rejects.toThrow('section "result"');
  await bundle.add(calls[0] as CheckedCall);
  await expect(openBundle({ ...options, keyFile: `${options.keyFile}.pub` })).rejects.toThrow("PRIVATE KEY");
  await expect(openBundle({ ...options, program: join(tmpdir(), "no-such-signer") })).rejects.toThrow("ENOENT");
});

test("a trial's episodes and trajectories come back verified", async () => {
  expect((await rig.client.describe()).simulators).toContainEqual(expect.objectContaining({ name: "cartpole" }));
  const options = { simulator: "cartpole", controller: "const control = (o) => 40 * o.theta + 5 * o.omega" };
  const { trial, artifacts } = await rig.client.runTrial({
    ...options,
    scenarios: [{ ticks: 10, x: -0 }, { theta: 1.5 }],
  });
  expect(trial?.episodes).toMatchObject([{ ending: "completed", ticks: 10 }, { ending: "failed" }]);
  expect(artifacts[0]?.content).toHaveLength(10 * 5 * 8);
  for (const scenario of [{ thetta: 1 }, { theta: Number.NaN }]) {
    const scenarios = [scenario as unknown as Record<string, number>];
    expect(await failure(rig.client.runTrial({ ...options, scenarios }))).toMatchObject(refused("request"));
  }
});
