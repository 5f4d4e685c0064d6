import type { Isolation } from "@plimsoll-sandbox/sdk";
import { taskContext } from "@trigger.dev/core/v3";
import { logger } from "@trigger.dev/sdk";

/** Weakest first. */
const tiers: Isolation[] = ["process", "container", "kernel", "vm"];
const productionFloor = "kernel";

/** The weakest isolation that code may run under. Call it inside a task: elsewhere it assumes production. */
export function floor(): Isolation {
  const setting = process.env.ANALYST_MIN_ISOLATION || productionFloor;
  const wanted = tiers.find((tier) => tier === setting);
  if (!wanted) throw new Error(`ANALYST_MIN_ISOLATION must be one of ${tiers.join(", ")}.`);

  const production = (taskContext.ctx?.environment.type ?? "PRODUCTION") === "PRODUCTION";
  const strongEnough = tiers.indexOf(wanted) >= tiers.indexOf(productionFloor);
  if (!production || strongEnough) return wanted;
  logger.warn(`ANALYST_MIN_ISOLATION=${wanted} is ignored: production needs at least ${productionFloor}.`);
  return productionFloor;
}
