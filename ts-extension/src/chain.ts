import { type Connection, protocol } from "./connection.js";
import { MayHaveRunError, NotDispatchedError, verify } from "./errors.js";
import type { Origin, Record as PbRecord } from "./gen/plimsoll/v1/record_pb.js";
import { hash } from "./record/digest.js";
import { checkChain, checkFollows, checkSound, type Link } from "./record/verify.js";
import type { Checkpoint } from "./types.js";

const pageSize = 1000;

const empty: Link = { sequence: 0n, recordSha256: "" };

/** One client's view of a session's chain: the newest record that it has checked. */
export class Chain {
  readonly #connection: Connection;
  readonly #sessionId: string;
  /** What the first record must name, if this is known to be a fork. */
  readonly #origin: Origin | undefined;
  /** The digests of old records, so that fetching every call reads the chain once. */
  readonly #walked = new Map<bigint, string>();
  #head = empty;

  constructor(connection: Connection, sessionId: string, origin?: Origin) {
    this.#connection = connection;
    this.#sessionId = sessionId;
    this.#origin = origin;
  }

  /** Checks the links from a checkpoint, or else from the start, to the daemon's head. */
  async rejoin(head: PbRecord | undefined, checkpoint: Checkpoint | undefined, signal?: AbortSignal): Promise<void> {
    if (head) await checkSound(head, this.#sessionId);
    if (checkpoint) {
      verify(
        checkpoint.sessionSha256 === (await hash(this.#sessionId)),
        "chain",
        "the checkpoint is of another session, which may have expired or been closed",
      );
      this.#head = { sequence: BigInt(checkpoint.sequence), recordSha256: checkpoint.recordSha256 };
    }
    await this.#reach(head ?? empty, "it does not go through the checkpoint", signal);
  }

  /** Moves on to an answer's record, by way of any that other clients added. */
  async link(record: PbRecord, signal: AbortSignal): Promise<void> {
    await this.#advance(record, signal).catch((cause) => {
      // Whatever became of this look-up, the call itself was answered.
      throw cause instanceof NotDispatchedError
        ? new MayHaveRunError(`the records before its own could not be fetched: ${cause.problem}`, { cause })
        : cause;
    });
  }

  /** Checks that a sound record, old or new, is in the chain. */
  async place(record: PbRecord): Promise<void> {
    if (record.sequence > this.#head.sequence) return this.#advance(record);
    if (this.#walked.get(record.sequence) === record.recordSha256) return;
    const later: PbRecord[] = [];
    const last = await this.#walk(record, this.#head.sequence, undefined, later);
    verify(same(last, this.#head), "chain", "it does not lead to the newest record");
    this.#remember(later);
  }

  /** Checks that a fork comes from the newest record, or from one that other clients have added since. */
  async forkedAt(origin: Origin | undefined): Promise<void> {
    verify(origin?.sessionSha256 === (await hash(this.#sessionId)), "chain", "the fork is not of this session");
    await this.#reach(origin, "the fork does not come from this session's newest record");
  }

  async all(): Promise<PbRecord[]> {
    const records: PbRecord[] = [];
    for (;;) {
      const page = await this.#page(records.at(-1) ?? empty, pageSize);
      if (page.length === 0) break;
      records.push(...page);
    }
    verify(
      same(records[Number(this.#head.sequence) - 1] ?? empty, this.#head),
      "chain",
      "it lacks a record that was checked before",
    );
    this.#head = records.at(-1) ?? empty;
    this.#remember(records);
    return records;
  }

  #remember(records: PbRecord[]): void {
    for (const { sequence, recordSha256 } of records) this.#walked.set(sequence, recordSha256);
  }

  async #advance(record: PbRecord, signal?: AbortSignal): Promise<void> {
    checkFollows(record, await this.#walk(this.#head, record.sequence - 1n, signal));
    this.#checkOrigin(record);
    this.#head = record;
  }

  async #reach(end: Link, otherwise: string, signal?: AbortSignal): Promise<void> {
    const last = await this.#walk(this.#head, end.sequence, signal);
    verify(same(last, end), "chain", otherwise);
    this.#head = last;
  }

  /** Fetches and checks the records after `last`, as far as a sequence, and returns the end. */
  async #walk(last: Link, to: bigint, signal?: AbortSignal, seen?: PbRecord[]): Promise<Link> {
    while (last.sequence < to) {
      const page = await this.#page(last, Math.min(Number(to - last.sequence), pageSize), signal);
      const end = page.at(-1);
      verify(end, "chain", `record ${last.sequence + 1n} is missing`);
      seen?.push(...page);
      last = end;
    }
    return last;
  }

  async #page(after: Link, limit: number, signal?: AbortSignal): Promise<PbRecord[]> {
    const request = { protocol, sessionId: this.#sessionId, afterSequence: after.sequence, limit };
    const { answer } = await this.#connection.ask((rpc, options) => rpc.listRecords(request, options), signal);
    await checkChain(answer.records, this.#sessionId, after);
    if (answer.records[0]) this.#checkOrigin(answer.records[0]);
    return answer.records;
  }

  #checkOrigin({ sequence, origin }: PbRecord): void {
    if (!this.#origin || sequence !== 1n) return;
    verify(
      origin?.sessionSha256 === this.#origin.sessionSha256 && same(origin, this.#origin),
      "chain",
      "the first record does not name the record that the fork came from",
    );
  }
}

function same(first: Link, second: Link): boolean {
  return first.sequence === second.sequence && first.recordSha256 === second.recordSha256;
}
