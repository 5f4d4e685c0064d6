import { fileURLToPath } from "node:url";
import { build } from "rolldown";

/** The root export as one script, which defines the global `plimsoll`. */
export const bundle = build({
  input: fileURLToPath(new URL("../../src/index.ts", import.meta.url)),
  platform: "browser",
  write: false,
  output: { format: "iife", name: "plimsoll" },
}).then(({ output }) => output[0]);
