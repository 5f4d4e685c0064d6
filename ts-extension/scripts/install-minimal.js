// Usage: install-minimal.js PROJECT FOLDER [TOOL...]
//
// Installs a project's dependencies into another folder, at the versions in the project's lock file. It leaves out the
// peers, and every development dependency that is not named as a TOOL. npm alone can omit only all of those or none.

import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readJson } from "./checkout.js";

const [project, folder, ...tools] = process.argv.slice(2);
if (!project || !folder) {
  console.error("usage: install-minimal.js PROJECT FOLDER [TOOL...]");
  process.exit(1);
}

const { name, type, scripts, dependencies, devDependencies } = readJson(join(project, "package.json"));
const minimal = {
  name,
  private: true,
  type,
  scripts,
  dependencies,
  devDependencies: Object.fromEntries(tools.map((tool) => [tool, devDependencies[tool]])),
};
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, "package.json"), JSON.stringify(minimal, null, 2));
// npm skips the entries of a lock file that the manifest does not lead to.
copyFileSync(join(project, "package-lock.json"), join(folder, "package-lock.json"));

// With NODE_ENV=production, npm would otherwise leave out the tools.
const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"];
const { status, error, stdout } = spawnSync("npm", ["ci", ...flags], {
  cwd: folder,
  encoding: "utf8",
  stdio: ["ignore", "pipe", "inherit"],
});
if (error) throw error;
console.log(`  ${stdout.trim()}`);
process.exit(status ?? 1);
