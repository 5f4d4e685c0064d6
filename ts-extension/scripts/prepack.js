// Keeps the output of deleted sources out of the package, and puts the licence in.

import { copyFileSync, rmSync } from "node:fs";
import { inCheckout } from "./checkout.js";

rmSync(inCheckout("ts-extension/dist"), { recursive: true, force: true });
copyFileSync(inCheckout("LICENSE"), inCheckout("ts-extension/LICENSE"));
