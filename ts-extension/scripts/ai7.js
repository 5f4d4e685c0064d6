// Checks the sources against ai 7, from a copy that finds compat/ai7's packages first. Run it with `make test-node24`.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { inCheckout } from "./checkout.js";

const copy = inCheckout("ts-extension/compat/ai7/copy");
rmSync(copy, { recursive: true, force: true });
for (const name of ["src", "test", "tsconfig.build.json", "tsconfig.json", "vitest.config.ts"]) {
  cpSync(inCheckout("ts-extension", name), join(copy, name), { recursive: true });
}

// The copy and Trigger.dev must both find ai 7, or the tests below would prove nothing.
const ours = createRequire(join(copy, "src/ai.ts"));
const { version } = ours("ai/package.json");
assert.match(version, /^7\./);
assert.equal(createRequire(ours.resolve("@trigger.dev/sdk"))("ai/package.json").version, version);
console.log(`ai ${version} on Node ${process.versions.node}`);

/** Runs a tool of ts-extension in the copy, and exits if it fails. @param {string} script @param {...string} args */
function run(script, ...args) {
  const path = inCheckout("ts-extension/node_modules", script);
  const { status } = spawnSync(process.execPath, [path, ...args], { cwd: copy, stdio: "inherit" });
  if (status !== 0) process.exit(1);
}

run("typescript/bin/tsc", "-p", "tsconfig.build.json", "--noEmit");
run("vitest/vitest.mjs", "run", "test/trigger", "test/ai");
