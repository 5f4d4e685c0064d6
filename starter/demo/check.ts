// Runs the task check-sandbox on this machine, as in production, against the daemon that PLIMSOLL_URL names.

// This import must run before any task is defined: it installs the catalog that tasks register in.
import "@trigger.dev/sdk/ai/test";

import { resourceCatalog } from "@trigger.dev/core/v3";
import { runInMockTaskContext } from "@trigger.dev/sdk/ai/test";
import { checkSandbox } from "../src/trigger/check-sandbox.js";

const task = resourceCatalog.getTask(checkSandbox.id);
if (!task) throw new Error(`The task ${checkSandbox.id} did not register.`);

const { signal } = new AbortController();
const result = await runInMockTaskContext(({ ctx }) => task.fns.run(undefined, { ctx, signal }), {
  ctx: { environment: { type: "PRODUCTION" } },
});
console.log(JSON.stringify(result));
