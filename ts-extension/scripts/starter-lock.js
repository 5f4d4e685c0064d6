// Brings the starter's lock file up to date with the packed package.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { inCheckout, manifest, readJson } from "./checkout.js";

const flags = ["--package-lock-only", "--omit-lockfile-registry-resolved", "--no-audit", "--no-fund"];
execFileSync("npm", ["install", ...flags, "./vendor/plimsoll-sandbox-sdk.tgz"], {
  cwd: inCheckout("starter"),
  stdio: "inherit",
});

// The tarball is built from the checkout, so its hash changes with every edit.
const path = inCheckout("starter/package-lock.json");
const lock = readJson(path);
delete lock.packages[`node_modules/${manifest.name}`].integrity;
writeFileSync(path, `${JSON.stringify(lock, null, 2)}\n`);
