import type { RunRecord, VerificationError } from "../src/index.js";
import { element, part } from "./dom.js";
import { count } from "./format.js";

/** The chain as this browser has checked it, newest first. A failed check stays for as long as the page does. */
export class Receipts {
  readonly #list = part("receipts", HTMLElement);
  readonly #verdict = part("verdict", HTMLElement);
  readonly #rows = new Map<number, HTMLElement>();
  #failures = 0;

  /** Adds records whose links were checked, oldest first, before their calls are fetched. */
  linked(records: RunRecord[]): void {
    for (const record of records) if (!this.#rows.has(record.sequence)) this.#put(record, "linked");
    this.#sum();
  }

  /** Marks a record that was also recomputed from its request and result. */
  verified(record: RunRecord): void {
    this.#put(record, "verified");
    this.#sum();
  }

  failed({ check }: VerificationError): void {
    this.#failures++;
    this.#list.prepend(element("li", "failed", element("span", "", `${check} check`), element("b", "", "failed")));
    this.#sum();
  }

  #put({ sequence, recordSha256, previousSha256 }: RunRecord, state: "linked" | "verified"): void {
    const digest = element("code", "", recordSha256.slice(0, 12));
    digest.title = previousSha256 ? `${recordSha256}\nfollows ${previousSha256}` : recordSha256;
    const row = element("li", state, element("span", "number", `${sequence}`), digest, element("b", "", state));
    const old = this.#rows.get(sequence);
    if (old) old.replaceWith(row);
    else this.#list.prepend(row);
    this.#rows.set(sequence, row);
  }

  #sum(): void {
    if (this.#failures > 0) {
      this.#verdict.className = "problem";
      this.#verdict.textContent = `${count(this.#failures, "answer")} failed verification.`;
    } else if (this.#rows.size > 0) {
      this.#verdict.textContent = `An unbroken chain of ${this.#rows.size}, checked in this browser.`;
    }
  }
}
