// Drives the stand-in with E2B's own SDK, which takes its addresses and key from the environment.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { AuthenticationError, CommandExitError, NotFoundError, Sandbox, SandboxNotFoundError } from "e2b";

await assert.rejects(Sandbox.create("plimsoll", { apiKey: `e2b_${"f".repeat(40)}` }), AuthenticationError);
await assert.rejects(Sandbox.create("another"), /404/);
await assert.rejects(Sandbox.create("plimsoll", { timeoutMs: 2 * 3_600_000 }), /400/);

const sandbox = await Sandbox.create("plimsoll", {
  metadata: { mark: "a" },
  allowInternetAccess: false,
  network: { allowPublicTraffic: false },
});
const info = await sandbox.getInfo();
assert.deepEqual(
  [info.sandboxId, info.metadata, info.allowInternetAccess, info.network?.allowPublicTraffic],
  [sandbox.sandboxId, { mark: "a" }, false, false],
);
assert.ok(Math.abs(info.endAt.getTime() - info.startedAt.getTime() - 300_000) < 1000);
const marked = (mark) => Sandbox.list({ query: { metadata: { mark } } }).nextItems();
assert.deepEqual([(await marked("a")).length, (await marked("b")).length], [1, 0]);

const { stdout, stderr } = await sandbox.commands.run("id -u; echo é >&2", { user: "root" });
assert.deepEqual([stdout, stderr], ["0\n", "é\n"]);
assert.notEqual((await sandbox.commands.run("id -u")).stdout, "0\n");
await assert.rejects(sandbox.commands.run("exit 3"), (e) => e instanceof CommandExitError && e.exitCode === 3);

const echo = await sandbox.commands.run("head -n 1", { background: true, stdin: true });
await sandbox.commands.sendStdin(echo.pid, "fed\n");
assert.equal((await echo.wait()).stdout, "fed\n");
await assert.rejects(sandbox.commands.sendStdin(echo.pid, "late"), NotFoundError);

const sleeper = await sandbox.commands.run("sleep 600", { background: true });
await sleeper.disconnect();
assert.deepEqual([await sandbox.commands.kill(sleeper.pid), await sandbox.commands.kill(echo.pid)], [true, false]);

const stranger = new Sandbox({ sandboxId: sandbox.sandboxId, envdVersion: info.envdVersion, envdAccessToken: "wrong" });
await assert.rejects(stranger.commands.run("true"), AuthenticationError);

await sandbox.setTimeout(1000);
while ((await marked("a")).length > 0) await sleep(100);
await assert.rejects(sandbox.commands.run("true"), SandboxNotFoundError);
await assert.rejects(sandbox.setTimeout(1000), NotFoundError);
assert.equal(await Sandbox.kill(sandbox.sandboxId), false);
assert.equal(await Sandbox.kill((await Sandbox.create("plimsoll")).sandboxId), true);
