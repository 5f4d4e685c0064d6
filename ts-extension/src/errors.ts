import { fill } from "./fill.js";
import * as wording from "./wording.gen.js";

export const refusalReasons = [
  "request",
  "permission",
  "protocol",
  "unsupported",
  "isolation",
  "environment",
  "capacity",
] as const;

/** Why a call was refused. docs/api.md says what to do about each. */
export type RefusalReason = (typeof refusalReasons)[number];

/** The steps of verification that docs/records.md names, and the check of a session's grants when it opens. */
export type Check = "record" | "request_id" | "section" | "output" | "isolation" | "chain" | "grants";

/** Every error of this package. Its message begins by saying whether the code ran, and holds no token or address. */
export abstract class PlimsollError extends Error {
  /** True only if it is known that nothing ran, so that sending the code again cannot run it twice. */
  readonly nothingRan: boolean;
  /** The message without its opening words. */
  readonly problem: string;

  protected constructor(nothingRan: boolean, problem: string, options?: ErrorOptions) {
    super(fill(nothingRan ? wording.nothingRan : wording.mayHaveRun, { problem }), options);
    this.nothingRan = nothingRan;
    this.problem = problem;
  }
}

/** Nothing ran: the daemon refused the call, the client never sent it, or it carried no code. */
export class NotDispatchedError extends PlimsollError {
  override readonly name = "NotDispatchedError";
  readonly reason: RefusalReason;
  /** Narrows the reason, such as `session_not_found`, `call_not_found`, `file_not_found`, `file_changed` or `shutting_down`. */
  readonly code: string | undefined;
  /** Set if the daemon was busy, and advised waiting this long. The client has already done so, for `busyWaitMs`. */
  retryAfterMs?: number;

  constructor(reason: RefusalReason, problem: string, options?: ErrorOptions & { code?: string | undefined }) {
    super(true, problem, options);
    this.reason = reason;
    this.code = options?.code;
  }
}

/** An answer arrived and failed a check, so it was withheld. */
export class VerificationError extends PlimsollError {
  override readonly name = "VerificationError";
  /** The step of verification that failed. */
  readonly check: Check;

  constructor(check: Check, problem: string, options?: ErrorOptions & { nothingRan?: boolean }) {
    super(options?.nothingRan ?? false, problem, options);
    this.check = check;
  }
}

/** The code was sent, and no result came back. */
export class MayHaveRunError extends PlimsollError {
  override readonly name = "MayHaveRunError";
  /**
   * Set if a session's call was aborted, and nothing shows that it has stopped. Pass the request ID to `interrupt` to
   * try again, or to `session.call` to wait for the result.
   */
  notStopped?: { requestId: string };

  constructor(problem: string, options?: ErrorOptions) {
    super(false, problem, options);
  }
}

/** Throws a `VerificationError` unless something holds of an answer. */
export function verify(holds: unknown, check: Check, otherwise: string): asserts holds {
  if (!holds) throw new VerificationError(check, `the answer failed the ${check} check: ${otherwise}`);
}

/** Runs the checks of a call that carries no code. If one fails, its error says that nothing ran. */
export async function withoutCode<T>(checks: () => Promise<T>): Promise<T> {
  try {
    return await checks();
  } catch (error) {
    if (error instanceof VerificationError) {
      throw new VerificationError(error.check, error.problem, { nothingRan: true });
    }
    throw error;
  }
}

export function abortedBeforeSending(signal: AbortSignal): NotDispatchedError {
  return new NotDispatchedError("request", "the call was aborted before any code was sent", {
    code: "aborted",
    cause: signal.reason,
  });
}

export function isSessionGone(error: unknown): boolean {
  return error instanceof NotDispatchedError && error.code === "session_not_found";
}
