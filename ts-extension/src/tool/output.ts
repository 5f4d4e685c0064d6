import type { Isolation, Outcome, RunResult } from "../types.js";
import { shareBudget } from "./budget.js";
import { type ApiChanges, apiChanges } from "./changes.js";

/** What a model gets back. It is plain JSON, and a text that would be empty is left out. */
export type ExecuteCodeOutput = RunResult["state"] & {
  outcome: Outcome;
  exitCode: number;
  /** The last expression, printed. */
  value?: string;
  stdout?: string;
  stderr?: string;
  error?: string;
  /** Whether any of those four was cut. */
  truncated: boolean;
  /** Present if the code sent API calls that change something, and then failed or was rolled back. */
  apiChanges?: ApiChanges;
  /** What the model should know of a lost call, or of state that went between calls. */
  notice?: string;
  isolation: Isolation;
  recordSha256: string;
};

export function toOutput(result: RunResult, budget: number): ExecuteCodeOutput {
  const { changes, bytes } = apiChanges(result, budget / 4);
  const { texts, truncated } = shareBudget(
    { value: result.value, ...result.raw, error: errorText(result.error) },
    budget - bytes,
  );
  const { value, stdout, stderr, error } = texts;
  return {
    outcome: result.outcome,
    exitCode: result.exitCode,
    ...(value && { value }),
    ...(stdout && { stdout }),
    ...(stderr && { stderr }),
    ...(error && { error }),
    truncated,
    ...(changes && { apiChanges: changes }),
    ...result.state,
    isolation: result.isolation,
    recordSha256: result.record.recordSha256,
  };
}

function errorText(error: RunResult["error"]): string {
  if (!error) return "";
  const summary = [error.name, error.message].filter(Boolean).join(": ");
  // Some engines repeat the summary in the stack, and some do not.
  return error.stack.includes(summary) ? error.stack : `${summary}\n${error.stack}`.trimEnd();
}
