// Meets the package as a user does: packed or from git, outside the checkout. Run it with `make test-package`.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { copyStarter, inCheckout, manifest, readJson, tarball } from "./checkout.js";

const scratch = mkdtempSync(join(tmpdir(), "plimsoll-package-"));
after(() => rmSync(scratch, { recursive: true, force: true }));

const quick = ["--prefer-offline", "--no-audit", "--no-fund"];
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith(".json"))
  .map((path) => manifest.name + path.slice(1));

/** Under a git hook, GIT_DIR and the like would turn the commands below on the checkout. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_")));

/** @param {string} cwd @param {string} program @param {...string} args */
function run(cwd, program, ...args) {
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: "utf8", timeout: 600_000 });
  assert.equal(status, 0, `${program} ${args.join(" ")}\n${error ?? ""}${stdout}${stderr}`);
  return stdout;
}

/** @param {string} cwd @param {string} source */
const evaluate = (cwd, source) => run(cwd, process.execPath, "--input-type=module", "-e", source);

/** Installs the package into an empty project, tries it there, and gives its folder. @param {string} spec */
function installAlone(spec) {
  const project = mkdtempSync(join(scratch, "project-"));
  writeFileSync(join(project, "package.json"), "{}");
  // This fails if our range for ai leaves out the prereleases that Trigger.dev's allows, though npm installs neither.
  run(project, "npm", "install", ...quick, spec);
  for (const peer of Object.keys(manifest.peerDependencies)) {
    assert.throws(() => evaluate(project, `import.meta.resolve("${peer}")`), /ERR_MODULE_NOT_FOUND/);
  }
  evaluate(project, `import { Plimsoll } from "${manifest.name}"; new Plimsoll()`);
  for (const name of entryPoints) {
    assert.ok(existsSync(new URL(evaluate(project, `console.log(import.meta.resolve("${name}"))`))), name);
  }
  const installed = join(project, "node_modules", manifest.name);
  for (const file of ["LICENSE", "README.md"]) assert.ok(existsSync(join(installed, file)), `${file} is missing`);
  return installed;
}

/** A repository of the work tree as it is now, since a git URL gives only what is committed. */
function commitWorkTree() {
  const repository = join(scratch, "repository");
  mkdirSync(repository);
  for (const path of run(inCheckout(), "git", "ls-files", "-z", "-co", "--exclude-standard").split("\0")) {
    if (path && existsSync(inCheckout(path))) cpSync(inCheckout(path), join(repository, path));
  }
  const settings = ["user.name=test", "user.email=test@example.invalid", "commit.gpgSign=false"];
  run(repository, "git", "init", "-q");
  run(repository, "git", "add", ".");
  run(repository, "git", ...settings.flatMap((setting) => ["-c", setting]), "commit", "-qm", "Test");
  return repository;
}

test("publint and attw pass", () => {
  const bin = inCheckout("ts-extension/node_modules/.bin");
  run(scratch, join(bin, "publint"), "run", "--strict", tarball);
  run(scratch, join(bin, "attw"), "--profile", "esm-only", "--no-definitely-typed", tarball);
});

test("the tarball and a git URL give the same code and types, and the root needs no peer", () => {
  const packed = join(installAlone(tarball), "dist");
  const fromGit = join(installAlone(`git+${pathToFileURL(commitWorkTree())}`), "ts-extension/dist");
  const files = readdirSync(packed, { recursive: true, encoding: "utf8" }).filter((name) => /\.[jt]s$/.test(name));
  assert.ok(files.includes("index.d.ts"));
  for (const name of files) {
    // Without the peers, a type that is inferred from one of theirs would become `any`.
    assert.equal(readFileSync(join(fromGit, name), "utf8"), readFileSync(join(packed, name), "utf8"), name);
  }
});

test("a copy of the starter installs, type-checks and passes its tests", () => {
  const copy = join(scratch, "starter");
  copyStarter(copy);
  run(copy, "npm", "ci", "--ignore-scripts", ...quick);
  run(copy, "npm", "run", "typecheck");
  run(copy, "npm", "test");
});

test("the starter's lock file has the package's present dependencies", () => {
  const locked = readJson(inCheckout("starter/package-lock.json")).packages[`node_modules/${manifest.name}`];
  for (const key of ["version", "dependencies", "peerDependencies"]) {
    assert.deepEqual(locked[key], manifest[key], `its ${key} changed: run make starter-lock`);
  }
  assert.equal(locked.integrity, undefined, "it pins one build of the tarball: run make starter-lock");
});

test("no lock file names a registry", () => {
  for (const folder of ["starter", "ts-extension", "ts-extension/compat/ai7"]) {
    assert.doesNotMatch(readFileSync(inCheckout(folder, "package-lock.json"), "utf8"), /"resolved": "http/, folder);
  }
});
