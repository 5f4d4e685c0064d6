// The verifier for calls that were stored, or made without this client. It takes protobuf's JSON form.

import { type DescMessage, fromJson, type JsonValue, type MessageShape } from "@bufbuild/protobuf";
import { VerificationError } from "../errors.js";
import { RecordSchema } from "../gen/plimsoll/v1/record_pb.js";
import { RunRequestSchema, RunResponseSchema } from "../gen/plimsoll/v1/run_pb.js";
import { checkAnswer, checkChain } from "./verify.js";

/** Checks a `RunResponse` against the `RunRequest` and the ID that were sent. Rejects with a `VerificationError`. */
export async function verifyAnswer(call: { requestId: string; request: unknown; response: unknown }): Promise<void> {
  await checkAnswer({
    requestId: call.requestId,
    // An unknown field of the request could be a mistyped floor, which would then go unchecked.
    request: parse(RunRequestSchema, call.request, false),
    response: parse(RunResponseSchema, call.response, true),
  });
}

/**
 * Checks a session's records, from its first. It cannot tell if the latest are missing, so compare the last one with a
 * record that you kept.
 */
export async function verifyChain(chain: { sessionId: string; records: readonly unknown[] }): Promise<void> {
  const records = chain.records.map((record) => parse(RecordSchema, record, true));
  await checkChain(records, chain.sessionId);
}

function parse<Desc extends DescMessage>(
  schema: Desc,
  json: unknown,
  ignoreUnknownFields: boolean,
): MessageShape<Desc> {
  try {
    return fromJson(schema, json as JsonValue, { ignoreUnknownFields });
  } catch (cause) {
    throw new VerificationError("record", `the ${schema.name} to verify is malformed`, { cause });
  }
}
