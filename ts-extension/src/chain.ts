import { type Connection, protocol } from "./connection.js";
import { MayHaveRunError, NotDispatchedError, verify } from "./errors.js";
import type { Origin, Record as PbRecord } from "./gen/plimsoll/v1/record_pb.js";
import { hash } from "./record/digest.js";
import { checkChain, checkFollows, checkRecordAlone, type Link } from "./record/verify.js";
import type { Checkpoint } from "./types.js";

const pageSize = 1000;

/** Stands for the latest record of a chain that has none. */
const empty: Link = { sequence: 0n, recordSha256: "" };

/**
 * One client's view of a session's chain. It holds the latest record that the client has checked, and accepts another
 * only if an unbroken run of records joins the two.
 */
export class Chain {
  readonly #connection: Connection;
  readonly #sessionId: string;
  /** What the first record must name, if this is known to be a fork. */
  readonly #origin: Origin | undefined;
  /** The digests of checked records, by sequence, so that fetching every past call reads the chain only once. */
  readonly #knownDigests = new Map<bigint, string>();
  #latest = empty;

  constructor(connection: Connection, sessionId: string, origin?: Origin) {
    this.#connection = connection;
    this.#sessionId = sessionId;
    this.#origin = origin;
  }

  /** Checks the links from a checkpoint, or else from the start, to what the daemon says is the latest record. */
  async rejoin(latest: PbRecord | undefined, checkpoint: Checkpoint | undefined, signal?: AbortSignal): Promise<void> {
    if (latest) await checkRecordAlone(latest, this.#sessionId);
    if (checkpoint) {
      verify(
        checkpoint.sessionSha256 === (await hash(this.#sessionId)),
        "chain",
        "the checkpoint is of another session, which may have expired or been closed",
      );
      this.#latest = { sequence: BigInt(checkpoint.sequence), recordSha256: checkpoint.recordSha256 };
    }
    await this.#reach(latest ?? empty, "it does not go through the checkpoint", signal);
  }

  /** Accepts an answer's record as the latest, after checking any that other clients added before it. */
  async link(record: PbRecord, signal: AbortSignal): Promise<void> {
    await this.#advance(record, signal).catch((cause) => {
      // The look-up was refused, but the call itself was answered, so the error must not say that nothing ran.
      throw cause instanceof NotDispatchedError
        ? new MayHaveRunError(`the records before its own could not be fetched: ${cause.problem}`, { cause })
        : cause;
    });
  }

  /** Checks that a record, old or new, is in the chain. The record itself must have been verified already. */
  async place(record: PbRecord): Promise<void> {
    if (record.sequence > this.#latest.sequence) return this.#advance(record);
    if (this.#knownDigests.get(record.sequence) === record.recordSha256) return;
    const later: PbRecord[] = [];
    const last = await this.#walk(record, this.#latest.sequence, undefined, later);
    verify(same(last, this.#latest), "chain", "it does not lead to the newest record");
    this.#remember(later);
  }

  /**
   * Checks that a fork comes from the record at a sequence. With none, it must come from the latest record, or from one
   * that other clients have added since.
   */
  async forkedAt(origin: Origin | undefined, sequence?: bigint): Promise<void> {
    verify(origin?.sessionSha256 === (await hash(this.#sessionId)), "chain", "the fork is not of this session");
    if (sequence === undefined) return this.#reach(origin, "the fork does not come from this session's newest record");
    const otherwise = `the fork does not come from record ${sequence}`;
    verify(origin.sequence === sequence, "chain", otherwise);
    if (sequence >= this.#latest.sequence) return this.#reach(origin, otherwise);
    verify(same(await this.#walk(origin, this.#latest.sequence), this.#latest), "chain", otherwise);
  }

  /** Fetches and checks the whole chain, which must still hold the latest record that this client checked. */
  async all(): Promise<PbRecord[]> {
    const records: PbRecord[] = [];
    for (;;) {
      const page = await this.#page(records.at(-1) ?? empty, pageSize);
      if (page.length === 0) break;
      records.push(...page);
    }
    const atLatest = records[Number(this.#latest.sequence) - 1] ?? empty;
    verify(same(atLatest, this.#latest), "chain", "it lacks a record that was checked before");
    this.#latest = records.at(-1) ?? empty;
    this.#remember(records);
    return records;
  }

  #remember(records: PbRecord[]): void {
    for (const { sequence, recordSha256 } of records) this.#knownDigests.set(sequence, recordSha256);
  }

  async #advance(record: PbRecord, signal?: AbortSignal): Promise<void> {
    const previous = await this.#walk(this.#latest, record.sequence - 1n, signal);
    checkFollows(record, previous);
    this.#checkOrigin(record);
    this.#latest = record;
  }

  /** Checks that the chain leads from the latest record to `end`, which becomes the latest. */
  async #reach(end: Link, otherwise: string, signal?: AbortSignal): Promise<void> {
    const last = await this.#walk(this.#latest, end.sequence, signal);
    verify(same(last, end), "chain", otherwise);
    this.#latest = last;
  }

  /**
   * Fetches and checks the records after `last`, up to the sequence `to`, and returns the final one. It adds them to
   * `seen`.
   */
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
    const { answer } = await this.#connection.sendWithoutCode(
      (rpc, options) => rpc.listRecords(request, options),
      signal,
    );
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
