// Turns a verified result into the tool's output, and that into what a model sees.

import type { PausedOutput } from "../code-mode/approvals.js";
import type { Scaler } from "../pictures/scaler.js";
import { utf8Length } from "../text.js";
import type { Checkpoint, Isolation, Outcome, RunResult } from "../types.js";
import { shareBudget } from "./budget.js";
import { changedFiles, type FileOutput } from "./changed-files.js";
import { type ApiChanges, apiChanges } from "./changes.js";
import { type DisplayOutput, displayForModel, displaysListed, displayText, toDisplays } from "./displays.js";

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
  /** Whether `value`, `stdout`, `stderr`, `error` or `displayed` was cut. */
  truncated: boolean;
  /** The first 20 displays. */
  displays?: DisplayOutput[];
  /** How many more there were. */
  displaysOmitted?: number;
  /** The first 50 files that the code made, changed or removed, sorted by path. */
  files?: FileOutput[];
  /** How many more there were. */
  filesOmitted?: number;
  /** Present if the code sent API calls that change something, and then failed or was rolled back. */
  apiChanges?: ApiChanges;
  /** Present if the cell waits for the user's approval. Its `outcome` is then `"paused"`. */
  paused?: PausedOutput;
  /** What the model should know of a lost call, or of what happened between calls. */
  notice?: string;
  isolation: Isolation;
}

/**
 * Trigger.dev fails a run on a chunk of over 1,047,552 bytes. This leaves room for what the chunk adds to the output.
 */
const maxJsonBytes = 900_000;

interface OutputOptions {
  /** For the bytes of the texts. The displays' data gets the room that is then left in the JSON. */
  budget: number;
  notice: string;
  paused: PausedOutput | undefined;
  scale: Scaler;
}

export async function toOutput(result: RunResult, options: OutputOptions): Promise<ExecuteCodeOutput> {
  const { budget, notice, paused, scale } = options;
  const output = { ...withinBudget(result, budget, notice), ...(paused && { paused }) };
  const room = maxJsonBytes - utf8Length(JSON.stringify(output));
  // JSON escapes a control character as six bytes, so texts within the budget can still be too large.
  if (room < 0) return toOutput(result, { ...options, budget: Math.floor(Math.min(budget, 2 * maxJsonBytes) / 2) });
  const { displays } = result;
  if (displays.length > 0) output.displays = await toDisplays(displays, room, scale);
  if (displays.length > displaysListed) output.displaysOmitted = displays.length - displaysListed;
  return output;
}

export function hasFailed({ outcome, pending, state }: RunResult): boolean {
  return (outcome !== "ok" && !pending) || state.rolledBack;
}

function withinBudget(result: RunResult, budget: number, notice: string): ExecuteCodeOutput {
  const { changes, bytes } = hasFailed(result) ? apiChanges(result, budget / 4) : { changes: undefined, bytes: 0 };
  const { texts, truncated } = shareBudget(
    { value: result.value, ...result.raw, error: errorText(result.error), displayed: displayText(result) },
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
    ...changedFiles(result),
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

/**
 * Splits an output into the JSON that a model reads and the pictures that it sees. It must stay a pure function,
 * because frameworks call it again on the stored outputs of earlier turns.
 */
export function forModel(output: ExecuteCodeOutput) {
  const { displays, sessionSha256: _session, sequence: _sequence, ...shown } = output;
  const seen = displays?.map(displayForModel);
  const images = seen?.flatMap(({ picture }) => picture ?? []) ?? [];
  return { json: { ...shown, ...(seen && { displays: seen.map(({ line }) => line) }) }, images };
}
