import { toJson } from "@bufbuild/protobuf";
import type { CallOptions } from "@connectrpc/connect";
import { away, type Connection } from "./connection.js";
import { toResult } from "./convert.js";
import { MayHaveRunError, verify } from "./errors.js";
import type { Record as PbRecord } from "./gen/plimsoll/v1/record_pb.js";
import { type RunRequest, RunRequestSchema, type RunResponse, RunResponseSchema } from "./gen/plimsoll/v1/run_pb.js";
import { LiveOutput } from "./live-output.js";
import { checkAnswer } from "./record/verify.js";
import type { RunOptions, RunResult } from "./types.js";

interface Call {
  requestId: string;
  request: RunRequest;
  hangUp: AbortSignal | undefined;
  onOutput: RunOptions["onOutput"];
  /** Checks the record's place in its session's chain. */
  link?: (record: PbRecord) => Promise<void>;
}

/** Sends one Run and returns its result, once every check has passed. */
export async function runCall(connection: Connection, call: Call): Promise<RunResult> {
  const live = call.onOutput && new LiveOutput(call.onOutput);
  const { response, resent } = await send(connection, call, live);
  verify(response, "record", "the stream ended without a result");
  const record = await checkAnswer({ requestId: call.requestId, request: call.request, response });
  await (resent ? live?.checkBeginning(response) : live?.checkWhole(response));
  await call.link?.(record);
  live?.finish(response);
  try {
    await connection.onCall?.({
      requestId: call.requestId,
      request: toJson(RunRequestSchema, call.request),
      response: toJson(RunResponseSchema, response),
    });
  } catch (cause) {
    throw new MayHaveRunError("the call ended, and its result was withheld because onCall failed", { cause });
  }
  return toResult(response, record);
}

async function send(connection: Connection, { requestId, request, hangUp }: Call, live: LiveOutput | undefined) {
  const options = { headers: connection.headers(requestId), signal: hangUp };
  if (request.sessionId) options.headers["Plimsoll-Detach"] = "true";

  const backoff = connection.backoff();
  // Whether an earlier attempt may have run. A refusal speaks only for its own.
  for (let resent = false; ; ) {
    try {
      const answer =
        live && !resent ? stream(connection, request, options, live) : connection.rpc.run(request, options);
      return { response: await answer, resent };
    } catch (cause) {
      const refusal: unknown = !resent && !live?.started && connection.refusal(cause, requestId);
      resent = !refusal;
      // Only a session remembers request IDs, so only there can a resend not run the code twice.
      if (request.sessionId && away(cause) && (await backoff.wait(hangUp))) continue;
      if (refusal) throw refusal;
      const problem = hangUp?.aborted ? "the call was aborted before its result came" : connection.explain(cause);
      throw new MayHaveRunError(problem, { cause });
    }
  }
}

async function stream(connection: Connection, request: RunRequest, options: CallOptions, live: LiveOutput) {
  let response: RunResponse | undefined;
  try {
    for await (const { event } of connection.rpc.runStream(request, options)) {
      if (event.case === "chunk") live.add(event.value);
      if (event.case === "response") response = event.value;
    }
  } catch (error) {
    // The result is the last message, so a failure after it has cost nothing.
    if (!response) throw error;
  }
  return response;
}
