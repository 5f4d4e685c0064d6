import type { RunResult } from "../types.js";

/** Says in words what the state flags mean, when something went that the model's own code did not end. */
export function noticeOf(
  { outcome, state, record }: RunResult,
  { expired, hadCells }: { expired: boolean; hadCells: boolean },
): string {
  const sentences: string[] = [];
  if (expired) {
    sentences.push("The sandbox expired before this call. The variables and files of earlier calls are gone.");
  } else if (state.freshInterpreter && (hadCells || record.origin)) {
    // Each language has an interpreter of its own, and the others may live on.
    sentences.push(
      "This call started in a new interpreter for its language, without the variables of earlier calls. " +
        "The files were kept.",
    );
  }
  if (outcome === "lost") {
    sentences.push(
      "The sandbox failed during this call. Some or all of the code may have run, and it was not run again.",
      whatIsLeft(state),
    );
  }
  return sentences.join(" ");
}

function whatIsLeft({ stateKept, filesPersist }: RunResult["state"]): string {
  if (!filesPersist) return "All variables and files are gone.";
  return stateKept
    ? "Variables and files are as they were before this call."
    : "All variables are gone. Files are as they were before this call.";
}
