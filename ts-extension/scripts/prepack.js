// Runs before `npm pack`. It clears dist/, which may hold the output of deleted sources, and copies in the licence.

import { copyFileSync, rmSync } from "node:fs";
import { inCheckout } from "./checkout.js";

rmSync(inCheckout("ts-extension/dist"), { recursive: true, force: true });
copyFileSync(inCheckout("LICENSE"), inCheckout("ts-extension/LICENSE"));
