// The gauge that shows the session's tier. It is drawn as a ship's load line, with a step for each tier.

import type { Description, Isolation } from "../src/index.js";
import { byId, element } from "./dom.js";

const tiers: Isolation[] = ["process", "container", "kernel", "vm"];

/**
 * Shows a tier and its evidence. `source` says where the tier comes from, because only a receipt's has been verified.
 */
export function showTier({ isolation, evidence }: Pick<Description, "isolation" | "evidence">, source: string): void {
  const mark = byId("load-line", SVGSVGElement);
  const label = isolation ? `${isolation}, step ${tiers.indexOf(isolation) + 1} of ${tiers.length}` : "none";
  mark.dataset.tier = isolation ?? "none";
  mark.setAttribute("aria-label", `Isolation: ${label}`);
  for (const step of mark.querySelectorAll<SVGElement>("[data-step]")) {
    step.classList.toggle("reached", step.dataset.step === isolation);
  }
  byId("tier-source", HTMLElement).replaceChildren(element("strong", "", isolation ?? "No"), ` isolation, ${source}.`);
  byId("evidence", HTMLElement).replaceChildren(
    ...[...evidence.facts, evidence.digest].filter(Boolean).map((fact) => element("li", "", fact)),
  );
}
