// Prints src/wording.gen.ts from the sentences that the TypeScript tool shares with the MCP tool. The package cannot
// import the JSON itself: it lies outside the package, and not every Node 20 can import JSON without a warning.

import { inCheckout, readJson } from "./checkout.js";

const source = "internal/cli/mcptool/wording.json";

console.log(`// Generated from ${source} by \`make generate\`. Do not edit.`);
console.log("// biome-ignore-all format: each sentence keeps to one line.\n");
// Separate exports let a bundler drop the sentences that a program does not use.
for (const [name, sentence] of Object.entries(readJson(inCheckout(source)))) {
  if (!name.startsWith("mcp")) console.log(`export const ${name} = ${JSON.stringify(sentence)};`);
}
