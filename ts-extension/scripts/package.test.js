// Installs the package as a user does: packed or from git, outside the checkout. Run it with `make test-package`.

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

/** Packs the package as docs/typescript.md says to, which compiles it with every peer installed. */
function packInCheckout() {
  run(inCheckout("ts-extension"), "npm", "pack", "--pack-destination", scratch);
  return join(scratch, `plimsoll-sandbox-sdk-${manifest.version}.tgz`);
}

/** Returns the text of each compiled file, by its path. @param {string} dist */
function compiledFiles(dist) {
  const names = readdirSync(dist, { recursive: true, encoding: "utf8" }).filter((name) => /\.[jt]s$/.test(name));
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(dist, name), "utf8")]));
}

/**
 * Compares file by file, so that a failure prints one file and not the whole package.
 * @param {Record<string, string>} actual @param {Record<string, string>} expected
 */
function assertSameFiles(actual, expected) {
  assert.deepEqual(Object.keys(actual).sort(), Object.keys(expected).sort());
  for (const [name, text] of Object.entries(expected)) assert.deepEqual({ [name]: actual[name] }, { [name]: text });
}

test("npm pack, the Makefile's tarball and a git URL give the same code and types, and the root needs no peer", () => {
  const packed = compiledFiles(join(installAlone(packInCheckout()), "dist"));
  assert.ok("index.d.ts" in packed);
  // These two are compiled without the peers, so a type that is inferred from one of theirs would become `any`.
  assertSameFiles(compiledFiles(join(installAlone(tarball), "dist")), packed);
  const fromGit = installAlone(`git+${pathToFileURL(commitWorkTree())}`);
  assertSameFiles(compiledFiles(join(fromGit, "ts-extension/dist")), packed);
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
