import { fill } from "../fill.js";
import type { Language, RunResult, Session } from "../types.js";
import * as wording from "../wording.gen.js";
import { sequenceBefore } from "./undone.js";

interface Call {
  code: string;
  /** The model's earlier results came from a session that is gone. */
  expired: boolean;
  /** The interpreter is new, and the model expects the variables of an earlier one. */
  lostVariables: boolean;
}

/** Tells the model what it would not expect of a call. Empty if there is nothing to tell. */
export function noticeOf(result: RunResult, { code, expired, lostVariables }: Call): string {
  const sentences: string[] = [];
  if (expired) {
    sentences.push(wording.noticeExpired);
  } else if (lostVariables) {
    sentences.push(wording.noticeNewInterpreter);
  }
  if (result.outcome === "lost") sentences.push(wording.noticeLost, whatWasLost(result.state));
  if (onlyDefinesFunction(code, result)) sentences.push(wording.noticeNotCalled);
  return sentences.join(" ");
}

/** Other tools call a function that the code gives them, so a model may write one and expect it to run. */
function onlyDefinesFunction(code: string, { outcome, value, stdout, displays }: RunResult): boolean {
  if (outcome !== "ok" || stdout !== "" || displays.length > 0) return false;
  if (value !== "") return /^\[(Async)?Function \(anonymous\)\]$/.test(value);
  const [exported, name] = /^export default (?:async )?function\b ?([\w$]*)/m.exec(code) ?? [];
  return exported !== undefined && (!name || code.split(`${name}(`).length <= 2);
}

/** Each call that is looked at costs a request to the daemon. */
const callsLookedAt = 30;

/** False only if it is sure that no earlier call of the session used the interpreter of this language. */
export async function mayHaveHadVariables(
  session: Session,
  { record }: RunResult,
  language: Language,
): Promise<boolean> {
  if (record.origin || record.sequence - 1 > callsLookedAt) return true;
  for (let sequence = record.sequence - 1; sequence > 0; ) {
    const earlier = await session.callAt(sequence).catch(() => undefined);
    if (!earlier || earlier.result.record.origin) return true;
    if (sharesInterpreter(earlier.request.language, language) && !wasUnreadable(earlier.result)) return true;
    sequence = sequenceBefore(earlier);
  }
  return false;
}

/** JavaScript and TypeScript share one. */
function sharesInterpreter(a: Language | undefined, b: Language): boolean {
  return a !== undefined && (a === "python") === (b === "python");
}

/** Whether a call found a new interpreter, and then could not be parsed. */
function wasUnreadable({ error, state }: RunResult): boolean {
  return state.freshInterpreter && error?.name === "SyntaxError";
}

/** The errors that code in another language tends to give. */
const signsOfOtherLanguage = ["SyntaxError", "ReferenceError", "NameError"];

/** Adds to such an error that the code was read in the default language. */
export function withLanguageHint(result: RunResult, language: Language): RunResult {
  const { error } = result;
  if (!error || !signsOfOtherLanguage.includes(error.name)) return result;
  const stack = `${error.stack}\n${fill(wording.errorReadAs, { language })}`.trimStart();
  return { ...result, error: { ...error, stack } };
}

function whatWasLost({ stateKept, filesPersist }: RunResult["state"]): string {
  if (!filesPersist) return wording.lostEverything;
  return stateKept ? wording.lostNothing : wording.lostVariables;
}
