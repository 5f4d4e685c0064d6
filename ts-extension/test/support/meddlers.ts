// Ways for the test proxy to change or lose what passes between the client and the daemon.

import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
import { RunRequestSchema, type RunResponse, RunResponseSchema } from "../../src/gen/plimsoll/v1/run_pb.js";
import { RunStreamResponseSchema } from "../../src/gen/plimsoll/v1/service_pb.js";
import { recordDigest, sectionDigests } from "../../src/record/sections.js";
import type { Call, Meddler } from "./proxy.js";

/** Meddles with one RPC, and passes the others through. */
export function on(method: string, meddle: Meddler): Meddler {
  return (call, forward) => (call.method === method ? meddle(call, forward) : forward(call));
}

/** Takes the meddlers in turn for calls of Run and RunStream, and then passes through. */
export function inTurn(...meddlers: Meddler[]): Meddler {
  return (call, forward) => {
    const meddle = call.method.startsWith("Run") ? meddlers.shift() : undefined;
    return meddle ? meddle(call, forward) : forward(call);
  };
}

/** Meddles with the next call, of whatever RPC, and then passes through. */
export function once(meddle: Meddler): Meddler {
  let done = false;
  return (call, forward) => {
    if (done) return forward(call);
    done = true;
    return meddle(call, forward);
  };
}

export function editRequest<Desc extends DescMessage>(schema: Desc, edit: (message: MessageShape<Desc>) => void) {
  return ((call, forward) => {
    const message = fromBinary(schema, call.body);
    edit(message);
    return forward({ ...call, body: toBinary(schema, message) });
  }) satisfies Meddler;
}

export function editAnswer<Desc extends DescMessage>(
  schema: Desc,
  edit: (message: MessageShape<Desc>, call: Call) => unknown,
): Meddler {
  return async (call, forward) => {
    const answer = await forward(call);
    const message = fromBinary(schema, new Uint8Array(await answer.arrayBuffer()));
    await edit(message, call);
    return new Response(toBinary(schema, message), answer);
  };
}

export function editRunAnswer(edit: (response: RunResponse, call: Call) => unknown): Meddler {
  return on("Run", editAnswer(RunResponseSchema, edit));
}

/** Changes a Run's value and recomputes its receipt, so that the answer verifies by itself. */
export const forge = editRunAnswer(async (response, call) => {
  const { result, record, requestId } = response;
  if (!result || !record) throw new Error("there is nothing to forge");
  result.value = "forged";
  const digests = await sectionDigests({ requestId, request: fromBinary(RunRequestSchema, call.body), response });
  for (const section of record.sections) section.sha256 = digests.get(section.name) ?? section.sha256;
  record.recordSha256 = await recordDigest(record);
});

export function flipByte(bytes: Uint8Array | undefined): void {
  if (!bytes?.length) throw new Error("there is no byte to change");
  bytes[0] = (bytes[0] ?? 0) ^ 1;
}

/** Changes the first byte of a RunStream's output. */
export const changeFirstChunk: Meddler = async (call, forward) => {
  const answer = await forward(call);
  const body = Buffer.from(await answer.arrayBuffer());
  // A frame is a flag byte, a 32-bit length and a message, whose decoded bytes are views of the frame.
  const { event } = fromBinary(RunStreamResponseSchema, body.subarray(5, 5 + body.readUInt32BE(1)));
  flipByte(event.case === "chunk" ? event.value.data : undefined);
  return new Response(body, answer);
};

/** Lets the call run to its end, and cuts the connection in place of the answer. */
export const loseAnswer: Meddler = async (call, forward) => {
  await (await forward(call)).arrayBuffer();
  throw new Error("cut");
};

/** Passes a stream's first frame, and cuts the connection once `received` resolves. */
export function cutAfterFirstFrame(received: Promise<unknown>, inner: Meddler = (call, forward) => forward(call)) {
  return (async (call, forward) => {
    const answer = await inner(call, forward);
    const reader = answer.body?.getReader();
    let bytes = Buffer.alloc(0);
    while (bytes.length < 5 || bytes.length < 5 + bytes.readUInt32BE(1)) {
      const more = (await reader?.read())?.value;
      if (!more) throw new Error("the stream has no frame");
      bytes = Buffer.concat([bytes, more]);
    }
    const body = new ReadableStream({
      start: (controller) => controller.enqueue(bytes.subarray(0, 5 + bytes.readUInt32BE(1))),
      pull: (controller) => received.then(() => controller.error(new Error("cut"))),
    });
    return new Response(body, answer);
  }) satisfies Meddler;
}
