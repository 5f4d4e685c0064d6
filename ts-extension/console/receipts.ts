import { type RunRecord, VerificationError } from "../src/index.js";
import { byId, element } from "./dom.js";
import { count } from "./format.js";

/** The chain as this browser has checked it, newest first. A failed check stays for as long as the page does. */
export class Receipts {
  readonly #list = byId("receipts", HTMLElement);
  readonly #verdict = byId("verdict", HTMLElement);
  readonly #rows = new Map<number, { view: HTMLElement; record: RunRecord }>();
  #failures = 0;
  /** The length of the chain by the daemon's word, or undefined while the daemon cannot be asked. */
  #length: number | undefined = 0;

  showLength(length: number | undefined): void {
    this.#length = length;
    this.#showVerdict();
  }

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

  #setRow(record: RunRecord, state: "linked" | "verified"): void {
    const { sequence, recordSha256, previousSha256 } = record;
    if (!this.#fits(record)) this.failed(new VerificationError("chain", "the daemon has given two different chains"));
    const digest = element("code", "", recordSha256.slice(0, 12));
    digest.title = previousSha256 ? `${recordSha256}\nfollows ${previousSha256}` : recordSha256;
    const row = element("li", state, element("span", "number", `${sequence}`), digest, element("b", "", state));
    const old = this.#rows.get(sequence);
    if (old) old.view.replaceWith(row);
    else this.#list.prepend(row);
    this.#rows.set(sequence, { view: row, record });
  }

  /** Each of the page's handles checks its own view of the chain. This checks that those views are of one chain. */
  #fits({ sequence, recordSha256, previousSha256 }: RunRecord): boolean {
    const agrees = (at: number, digest: string) => (this.#rows.get(at)?.record.recordSha256 ?? digest) === digest;
    return agrees(sequence, recordSha256) && agrees(sequence - 1, previousSha256);
  }

  #showVerdict(): void {
    if (this.#failures > 0) {
      this.#verdict.className = "problem";
      this.#verdict.textContent = `${count(this.#failures, "answer")} failed verification.`;
    } else {
      this.#verdict.textContent = this.#extent();
    }
  }

  /** Says how much of the chain has been checked. It calls the chain unbroken only if that is all of it. */
  #extent(): string {
    const checked = this.#rows.size;
    if (this.#length === undefined) return `${checked} checked. This tab is out of touch, so there may be more.`;
    if (checked < this.#length) return `${checked} of ${this.#length} checked so far.`;
    if (checked === 0) return "None yet. Each is checked in this browser.";
    return `An unbroken chain of ${checked}, checked in this browser.`;
  }
}
