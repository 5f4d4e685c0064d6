import type { Description, Isolation } from "../src/index.js";
import { element, part } from "./dom.js";

const tiers: Isolation[] = ["process", "container", "kernel", "vm"];

/** Raises the water to a tier. `source` says whose word that is, as only a receipt has been checked. */
export function showTier({ isolation, evidence }: Pick<Description, "isolation" | "evidence">, source: string): void {
  const mark = part("load-line", SVGSVGElement);
  const label = isolation ? `${isolation}, step ${tiers.indexOf(isolation) + 1} of ${tiers.length}` : "none";
  mark.dataset.tier = isolation ?? "none";
  mark.setAttribute("aria-label", `Isolation: ${label}`);
  for (const step of mark.querySelectorAll<SVGElement>("[data-step]")) {
    step.classList.toggle("reached", step.dataset.step === isolation);
  }
  part("tier-source", HTMLElement).replaceChildren(element("strong", "", isolation ?? "No"), ` isolation, ${source}.`);
  part("evidence", HTMLElement).replaceChildren(
    ...[...evidence.facts, evidence.digest].filter(Boolean).map((fact) => element("li", "", fact)),
  );
}
