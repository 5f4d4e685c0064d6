import { type Connection, protocol } from "./connection.js";
import { MayHaveRunError, NotDispatchedError, verify } from "./errors.js";
import type { Record as PbRecord } from "./gen/plimsoll/v1/record_pb.js";
import { checkChain, checkFollows } from "./record/verify.js";

const pageSize = 1000;

/** One client's view of a session's chain: the newest record that it has checked. */
export class Chain {
  readonly #connection: Connection;
  readonly #sessionId: string;
  #head: PbRecord | undefined;

  constructor(connection: Connection, sessionId: string, head: PbRecord | undefined) {
    this.#connection = connection;
    this.#sessionId = sessionId;
    this.#head = head;
  }

  /** Moves on to an answer's record, by way of any that other clients added. */
  async link(record: PbRecord, signal: AbortSignal): Promise<void> {
    let last = this.#head;
    for (;;) {
      const missing = Number(record.sequence - 1n - (last?.sequence ?? 0n));
      if (missing <= 0) break;
      const page = await this.#page(last, Math.min(missing, pageSize), signal).catch((cause) => {
        // Whatever became of this look-up, the call itself was answered.
        throw cause instanceof NotDispatchedError
          ? new MayHaveRunError(`the records before its own could not be fetched: ${cause.problem}`, { cause })
          : cause;
      });
      verify(page.length > 0, "chain", "records before it are missing");
      last = page.at(-1);
    }
    checkFollows(record, last);
    this.#head = record;
  }

  async all(): Promise<PbRecord[]> {
    const records: PbRecord[] = [];
    for (;;) {
      const page = await this.#page(records.at(-1), pageSize);
      if (page.length === 0) break;
      records.push(...page);
    }
    const head = this.#head;
    verify(
      !head || records[Number(head.sequence) - 1]?.recordSha256 === head.recordSha256,
      "chain",
      "it lacks a record that was checked before",
    );
    this.#head = records.at(-1);
    return records;
  }

  async #page(after: PbRecord | undefined, limit: number, signal?: AbortSignal): Promise<PbRecord[]> {
    const request = { protocol, sessionId: this.#sessionId, afterSequence: after?.sequence, limit };
    const { answer } = await this.#connection.ask((rpc, options) => rpc.listRecords(request, options), signal);
    await checkChain(answer.records, this.#sessionId, after);
    return answer.records;
  }
}
