import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");

/** The gvisor provider needs root and `make gvisor`. In CI its tests fail without them, and elsewhere they are skipped. */
export const hasGVisor =
  Boolean(process.env.CI) || (process.getuid?.() === 0 && existsSync(join(cache, "plimsoll/gvisor/links/rootfs")));
