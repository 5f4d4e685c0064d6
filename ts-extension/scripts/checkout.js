// Paths and files of the checkout, for the other scripts in this folder.

import { cpSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

/** A path from the root of the checkout. @param {...string} parts */
export const inCheckout = (...parts) => join(fileURLToPath(new URL("../..", import.meta.url)), ...parts);

/** @param {string} path */
export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

export const manifest = readJson(inCheckout("ts-extension/package.json"));

export const tarball = inCheckout("starter/vendor/plimsoll-sandbox-sdk.tgz");

/** Copies the starter with the packed package, and without what was installed or set up in it. @param {string} to */
export function copyStarter(to) {
  const filter = (/** @type {string} */ path) => !["node_modules", ".trigger", ".env"].includes(basename(path));
  cpSync(inCheckout("starter"), to, { recursive: true, filter });
}
