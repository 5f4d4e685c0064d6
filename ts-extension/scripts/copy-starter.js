// Copies the starter to a new folder. Run it with `make copy-starter TO=FOLDER`.

import { existsSync } from "node:fs";
import { copyStarter } from "./checkout.js";

const [to] = process.argv.slice(2);
if (!to || existsSync(to)) {
  console.error(to ? `${to} exists already` : "say where: make copy-starter TO=../my-analyst");
  process.exit(1);
}
copyStarter(to);
