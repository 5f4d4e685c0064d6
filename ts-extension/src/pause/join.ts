// Joins the results of one cell, which has one for each of its pauses.

import { isCut, outputText } from "../text.js";
import type { FileChange, RawOutput, RunResult } from "../types.js";

/** `results` must not be empty. */
export function joinResults(results: readonly RunResult[]): RunResult {
  const [first, last] = [results[0], results.at(-1)] as [RunResult, RunResult];
  if (results.length === 1) return last;
  const stdout = joinOutputs(results.map(({ raw }) => raw.stdout));
  const stderr = joinOutputs(results.map(({ raw }) => raw.stderr));
  const displayTexts = results.flatMap((result) => result.displayTexts ?? result.displays.map(() => ""));
  return {
    ...last,
    stdout: outputText(stdout),
    stderr: outputText(stderr),
    truncated: isCut(stdout) || isCut(stderr),
    raw: { stdout, stderr },
    displays: results.flatMap(({ displays }) => displays),
    ...(displayTexts.some(Boolean) && { displayTexts }),
    ...joinFiles(results),
    calls: results.flatMap(({ calls }) => calls),
    callsTotal: sum(results.map(({ callsTotal }) => callsTotal)),
    durationMs: sum(results.map(({ durationMs }) => durationMs)),
    // A rollback goes back only as far as the last pause, so it has not undone the cell.
    state: { ...last.state, freshInterpreter: first.state.freshInterpreter, rolledBack: false },
  };
}

/** Keeps all before the first cut and all after the last, so that the whole has one cut at most. */
function joinOutputs(parts: RawOutput[]): RawOutput {
  const totalBytes = sum(parts.map((part) => part.totalBytes));
  const cuts = parts.map(isCut);
  const [firstCut, lastCut] = [cuts.indexOf(true), cuts.lastIndexOf(true)];
  const heads = parts.map(({ head }) => head);
  const tailOfLastCut = parts[lastCut]?.tail;
  if (!tailOfLastCut) return { head: concat(heads), tail: new Uint8Array(), totalBytes };
  return {
    head: concat(heads.slice(0, firstCut + 1)),
    tail: concat([tailOfLastCut, ...heads.slice(lastCut + 1)]),
    totalBytes,
  };
}

/** A file's latest change stands for all of them. */
function joinFiles(results: readonly RunResult[]): { files?: FileChange[]; filesTotal?: number } {
  const byPath = new Map(results.flatMap(({ files = [] }) => files.map((file) => [file.path, file] as const)));
  const unlisted = sum(results.map(({ files = [], filesTotal = 0 }) => filesTotal - files.length));
  if (byPath.size + unlisted === 0) return {};
  const files = [...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  return { files, filesTotal: files.length + unlisted };
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}

function concat(pieces: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(sum(pieces.map(({ length }) => length)));
  let offset = 0;
  for (const piece of pieces) {
    whole.set(piece, offset);
    offset += piece.length;
  }
  return whole;
}
