// A user's program for the released package. The client checks each receipt before it returns a result.
import assert from "node:assert/strict";
import { Plimsoll } from "@plimsoll-sandbox/sdk";

const plimsoll = new Plimsoll();
assert.equal((await plimsoll.describe()).isolation, "process");

let streamed = "";
const onOutput = ({ text }) => {
  streamed += text;
};
const fresh = await plimsoll.run({ code: "console.log(6 * 7)", onOutput });
assert.deepEqual([fresh.stdout, streamed], ["42\n", "42\n"]);
await assert.rejects(plimsoll.run({ code: "1", minimumIsolation: "vm" }), { nothingRan: true, reason: "isolation" });

const session = await plimsoll.openSession({ key: "report" });
await session.run({ code: "const n = +require('fs').readFileSync('n.txt', 'utf8')", files: { "n.txt": "6" } });
assert.equal((await session.run({ code: "throw new Error('bad')" })).outcome, "error");
const fork = await session.fork();
assert.equal((await fork.run({ code: "n * 7" })).value, "42");
assert.equal((await session.records()).length, 2);
await session.close();

const controller = "function control(o) { return 40 * o.theta + 5 * o.omega + o.x + o.v }";
const graded = await plimsoll.runTrial({ simulator: "cartpole", controller, scenarios: [{ ticks: 100 }] });
assert.equal(graded.trial.episodes[0].ending, "completed");
console.log("all is well");
