import type { RunRecord, VerificationError } from "../src/index.js";
import { byId, element } from "./dom.js";
import { count } from "./format.js";

/** The chain as this browser has checked it, newest first. A failed check stays for as long as the page does. */
export class Receipts {
  readonly #list = byId("receipts", HTMLElement);
  readonly #verdict = byId("verdict", HTMLElement);
  readonly #rows = new Map<number, HTMLElement>();
  #failures = 0;

  /** Adds records whose links were checked, oldest first, before their calls are fetched. */
  linked(records: RunRecord[]): void {
    for (const record of records) {
      if (!this.#rows.has(record.sequence)) this.#setRow(record, "linked");
    }
    this.#showVerdict();
  }

  /** Marks a record that was also recomputed from its request and result. */
  verified(record: RunRecord): void {
    this.#setRow(record, "verified");
    this.#showVerdict();
  }

  failed({ check }: VerificationError): void {
    this.#failures++;
    this.#list.prepend(element("li", "failed", element("span", "", `${check} check`), element("b", "", "failed")));
    this.#showVerdict();
  }

  #setRow({ sequence, recordSha256, previousSha256 }: RunRecord, state: "linked" | "verified"): void {
    const digest = element("code", "", recordSha256.slice(0, 12));
    digest.title = previousSha256 ? `${recordSha256}\nfollows ${previousSha256}` : recordSha256;
    const row = element("li", state, element("span", "number", `${sequence}`), digest, element("b", "", state));
    const old = this.#rows.get(sequence);
    if (old) old.replaceWith(row);
    else this.#list.prepend(row);
    this.#rows.set(sequence, row);
  }

  #showVerdict(): void {
    if (this.#failures > 0) {
      this.#verdict.className = "problem";
      this.#verdict.textContent = `${count(this.#failures, "answer")} failed verification.`;
    } else if (this.#rows.size > 0) {
      this.#verdict.textContent = `An unbroken chain of ${this.#rows.size}, checked in this browser.`;
    }
  }
}
