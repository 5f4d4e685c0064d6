// Sends a call that carries code or files, sends it again where that is safe, and verifies its answer.

import { toJson } from "@bufbuild/protobuf";
import type { CallOptions } from "@connectrpc/connect";
import { type Connection, mayBeRestarting } from "./connection.js";
import { toResult } from "./convert.js";
import { MayHaveRunError, type NotDispatchedError, verify } from "./errors.js";
import type { Record as PbRecord } from "./gen/plimsoll/v1/record_pb.js";
import { type RunRequest, RunRequestSchema, type RunResponse, RunResponseSchema } from "./gen/plimsoll/v1/run_pb.js";
import { LiveOutput } from "./live-output.js";
import { checkAnswer } from "./record/verify.js";
import type { RunOptions, RunResult } from "./types.js";

interface Call {
  requestId: string;
  request: RunRequest;
  /** Closes the connection when it aborts. */
  hangUp: AbortSignal | undefined;
  /** The caller's own signal, which ends a wait for a busy daemon. */
  signal: AbortSignal | undefined;
  /** For a session's call that was aborted, says what came of the request to stop it. */
  whyNotStopped?: () => string;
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
  if (resent) await live?.checkBeginning(response);
  else live?.checkWhole(response);
  await call.link?.(record);
  live?.finish(response);
  try {
    await connection.onCall?.({
      requestId: call.requestId,
      request: toJson(RunRequestSchema, { ...call.request, credentials: {} }),
      response: toJson(RunResponseSchema, response),
    });
  } catch (cause) {
    throw new MayHaveRunError("the call ended, and its result was withheld because onCall failed", { cause });
  }
  return toResult(response, record);
}

/** Returns the unverified answer. `resent` is true if an earlier attempt broke off, and so may have run. */
async function send(connection: Connection, call: Call, live: LiveOutput | undefined) {
  const { requestId, request, hangUp, signal } = call;
  const options = { headers: connection.headers(requestId), signal: hangUp };
  // The daemon then lets the cell go on if the connection breaks, so that a resend can fetch its answer.
  if (request.sessionId) options.headers["Plimsoll-Detach"] = "true";

  const backoff = connection.backoff();
  const patience = connection.patience();
  let resent = false;
  for (;;) {
    try {
      // A resend does not stream, because some of the output may have been delivered already.
      const answer =
        live && !resent ? stream(connection, request, options, live) : connection.rpc.run(request, options);
      return { response: await answer, resent };
    } catch (cause) {
      // A refusal is only about its own attempt. It proves nothing if an earlier one may have run, or output has come.
      const mayHaveRun: boolean = resent || Boolean(live?.started);
      const refused: NotDispatchedError | undefined =
        live?.started && !resent ? undefined : connection.refusal(cause, requestId);
      const refusal: NotDispatchedError | undefined = mayHaveRun ? undefined : refused;
      resent = !refusal;
      if (await patience.wait(refused?.retryAfterMs, signal)) continue;
      // A session remembers request IDs. Outside one, a resend could run the code twice.
      const canResend = request.sessionId !== "" && mayBeRestarting(cause);
      if (canResend && (await backoff.wait(hangUp))) continue;
      if (refusal) throw refusal;
      throw unanswered(connection, call, cause);
    }
  }
}

/** The error of a call that may have run, and whose result will not be waited for any longer. */
function unanswered(connection: Connection, call: Call, cause: unknown): MayHaveRunError {
  const { requestId, signal, whyNotStopped } = call;
  if (!signal?.aborted) return new MayHaveRunError(connection.explain(cause), { cause });
  // Outside a session, hanging up is what stops the code.
  if (!whyNotStopped) return new MayHaveRunError("the call was aborted before its result came", { cause });
  const error = new MayHaveRunError(`it may still be running, because ${whyNotStopped()}`, { cause });
  error.notStopped = { requestId };
  return error;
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
