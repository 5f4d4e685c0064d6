import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { deferred, failure, mayHaveRun, useRig } from "./support/rig.js";

const rig = useRig();

test("an abort stops a streaming call outside a session, even after a garbage collection", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage: () => void = runInNewContext("gc");
  const stop = new AbortController();
  const started = deferred();
  const code = "console.log('started'); await new Promise((done) => setTimeout(done, 20_000))";
  const call = failure(rig.direct.run({ code, signal: stop.signal, onOutput: started.resolve }));
  await started.promise;
  // A weak reference holds its target until the end of the task that last used it.
  for (let round = 0; round < 3; round++) {
    await sleep(10);
    collectGarbage();
  }
  stop.abort();
  expect(await call).toMatchObject(mayHaveRun);
  await expect.poll(() => rig.daemon.log(), { timeout: 30_000 }).toContain("outcome=interrupted");
});
