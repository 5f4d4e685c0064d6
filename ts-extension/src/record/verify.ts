// The checks of docs/records.md, in its order.

import { verify } from "../errors.js";
import type { Record as PbRecord } from "../gen/plimsoll/v1/record_pb.js";
import { Isolation, type Output } from "../gen/plimsoll/v1/run_pb.js";
import { hash } from "./digest.js";
import { chainDigest, type Exchange, originDigest, recordDigest, sectionDigests, withDefaults } from "./sections.js";

/** Checks an answer against its request, and returns its record. `Chain` checks the record's place in its session. */
export async function checkAnswer(exchange: Exchange): Promise<PbRecord> {
  const { requestId, request, response } = exchange;
  const { record } = response;
  verify(record?.recordSha256, "record", "it has no record");
  checkRequestId(response, requestId);
  await checkRecordDigest(record);
  await checkSections(record, exchange);
  const { stdout, stderr } = withDefaults(response);
  await checkOutput("stdout", stdout);
  await checkOutput("stderr", stderr);
  checkTier(response.isolation, request.minimumIsolation);
  if (request.sessionId) {
    await checkSession(record, request.sessionId);
  } else {
    const inChain = record.sessionSha256 || record.previousSha256 || record.sequence;
    verify(!inChain, "chain", "it belongs to a session");
  }
  return record;
}

export function checkRequestId(answer: { requestId: string }, sent: string): void {
  verify(answer.requestId === sent, "request_id", "it answers another request");
}

/** Even with no floor, an answer must name a tier. */
export function checkTier(tier: Isolation, floor: Isolation): void {
  verify(tier >= Math.max(floor, Isolation.PROCESS), "isolation", "its tier is below the floor");
}

/** Checks what can be checked of a record without its call: its own digest, its links' sections and its session. */
export async function checkRecordAlone(record: PbRecord, sessionId: string): Promise<void> {
  await checkRecordDigest(record);
  await checkOwnSections(record);
  await checkSession(record, sessionId);
}

/** The fields of a record by which the next one names it. */
export type Link = Pick<PbRecord, "sequence" | "recordSha256">;

/** Checks that a record comes straight after `previous`, or with none, that it is its session's first. */
export function checkFollows(record: PbRecord, previous: Link | undefined): void {
  const isNext = record.sequence === (previous?.sequence ?? 0n) + 1n;
  const namesPrevious = record.previousSha256 === (previous?.recordSha256 ?? "");
  verify(isNext && namesPrevious, "chain", `record ${record.sequence} does not follow the last one that was checked`);
}

export async function checkChain(records: PbRecord[], sessionId: string, previous?: Link): Promise<void> {
  for (const record of records) {
    await checkRecordAlone(record, sessionId);
    checkFollows(record, previous);
    previous = record;
  }
}

async function checkRecordDigest(record: PbRecord): Promise<void> {
  let previous: string | undefined;
  for (const { name } of record.sections) {
    verify(previous === undefined || sortsBefore(previous, name), "record", "its sections are out of order");
    previous = name;
  }
  verify(record.recordSha256 === (await recordDigest(record)), "record", "its digest is not that of its sections");
}

/** Compares by UTF-8 bytes. `<` compares UTF-16 units, which sort differently beyond U+FFFF. */
function sortsBefore(first: string, second: string): boolean {
  const encoder = new TextEncoder();
  const a = encoder.encode(first);
  const b = encoder.encode(second);
  const at = a.findIndex((byte, index) => byte !== b[index]);
  return at < 0 ? a.length < b.length : (a[at] ?? -1) < (b[at] ?? -1);
}

function listedDigest(record: PbRecord, name: string): string | undefined {
  return record.sections.find((section) => section.name === name)?.sha256;
}

/** Checks the sections that are computed from the record's own fields. */
async function checkOwnSections(record: PbRecord): Promise<void> {
  verify(listedDigest(record, "chain") === (await chainDigest(record)), "section", "the chain section does not match");
  verify(
    listedDigest(record, "origin") === (await originDigest(record)),
    "section",
    "the origin section does not match",
  );
}

async function checkSections(record: PbRecord, exchange: Exchange): Promise<void> {
  await checkOwnSections(record);
  const expected = await sectionDigests(exchange);
  for (const [name, sha256] of expected) {
    verify(listedDigest(record, name) === sha256, "section", `the ${name} section does not match`);
  }
  // A newer daemon may add sections. One about the request would mean that something else was asked on our behalf.
  verify(
    record.sections.every(({ name }) => expected.has(name) || !name.startsWith("request")),
    "section",
    "it covers something that was not asked for",
  );
}

async function checkOutput(name: string, { head, tail, totalBytes, sha256 }: Output): Promise<void> {
  const kept = BigInt(head.length + tail.length);
  // The hash is of the whole stream, so it cannot be checked for one that was cut.
  if (kept < totalBytes) return;
  verify(
    kept === totalBytes && tail.length === 0 && sha256 === (await hash(head)),
    "output",
    `${name} does not match its size and hash`,
  );
}

async function checkSession(record: PbRecord, sessionId: string): Promise<void> {
  verify(
    record.sessionSha256 === (await hash(sessionId)) && record.sequence >= 1n,
    "chain",
    "its record is not of this session",
  );
}
