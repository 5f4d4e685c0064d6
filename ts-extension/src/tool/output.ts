import type { Checkpoint, Isolation, Outcome, RunResult } from "../types.js";
import { shareBudget } from "./budget.js";
import { type ApiChanges, apiChanges } from "./changes.js";
import { type DisplayOutput, displaysListed, displayText, toDisplays } from "./displays.js";

/**
 * What a call of the tool gives. It is plain JSON of under 1 MB, and a text that would be empty is left out. As a
 * checkpoint it names the stored call, which has whatever did not fit.
 */
export interface ExecuteCodeOutput extends Checkpoint, Readonly<RunResult["state"]> {
  outcome: Outcome;
  exitCode: number;
  /** The last expression, printed. */
  value?: string;
  stdout?: string;
  stderr?: string;
  error?: string;
  /** The displays that are text. */
  displayed?: string;
  /** Whether any of those five was cut. */
  truncated: boolean;
  /** The first 20. */
  displays?: DisplayOutput[];
  displaysOmitted?: number;
  /** Present if the code sent API calls that change something, and then failed or was rolled back. */
  apiChanges?: ApiChanges;
  /** What the model should know of a lost call, or of what happened between calls. */
  notice?: string;
  isolation: Isolation;
}

/** Trigger.dev fails a run on a chunk of over 1,047,552 bytes, and the chunk has more than this in it. */
const maxJsonBytes = 900_000;

export function toOutput(result: RunResult, budget: number, notice: string): ExecuteCodeOutput {
  const output = withinBudget(result, budget, notice);
  const room = maxJsonBytes - new TextEncoder().encode(JSON.stringify(output)).length;
  // JSON can spend six bytes on one.
  if (room < 0) return toOutput(result, Math.floor(Math.min(budget, 2 * maxJsonBytes) / 2), notice);
  const { displays } = result;
  if (displays.length > 0) output.displays = toDisplays(displays, room);
  if (displays.length > displaysListed) output.displaysOmitted = displays.length - displaysListed;
  return output;
}

function withinBudget(result: RunResult, budget: number, notice: string): ExecuteCodeOutput {
  const failed = result.outcome !== "ok" || result.state.rolledBack;
  const { changes, bytes } = failed ? apiChanges(result, budget / 4) : { changes: undefined, bytes: 0 };
  const { texts, truncated } = shareBudget(
    { value: result.value, ...result.raw, error: errorText(result.error), displayed: displayText(result.displays) },
    budget - bytes,
  );
  const { value, stdout, stderr, error, displayed } = texts;
  const { sessionSha256, sequence, recordSha256 } = result.record;
  return {
    outcome: result.outcome,
    exitCode: result.exitCode,
    ...(value && { value }),
    ...(stdout && { stdout }),
    ...(stderr && { stderr }),
    ...(error && { error }),
    ...(displayed && { displayed }),
    truncated,
    ...(changes && { apiChanges: changes }),
    ...(notice && { notice }),
    ...result.state,
    isolation: result.isolation,
    sessionSha256,
    sequence,
    recordSha256,
  };
}

function errorText(error: RunResult["error"]): string {
  if (!error) return "";
  const summary = [error.name, error.message].filter(Boolean).join(": ");
  // Some engines repeat the summary in the stack, and some do not.
  return error.stack.includes(summary) ? error.stack : `${summary}\n${error.stack}`.trimEnd();
}

/** Parts a stored output into what a model reads and the pictures that it sees. It must stay a pure function. */
export function forModel(output: ExecuteCodeOutput) {
  const { displays, sessionSha256: _session, sequence: _sequence, ...rest } = output;
  const images = (displays ?? []).flatMap(({ mimeType, data, image }) => (image && data ? [{ mimeType, data }] : []));
  const lines = displays?.map(({ mimeType, bytes, data, image }) => {
    const seen = !image ? "" : data ? ", attached" : ", too large to attach: draw it smaller to see it yourself";
    return `${mimeType}, ${bytes} bytes${seen}`;
  });
  return { json: { ...rest, ...(lines && { displays: lines }) }, images };
}
