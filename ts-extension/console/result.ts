import type { BrokeredCall, RunResult } from "../src/index.js";
import { displayView } from "./displays.js";
import { callList, element } from "./dom.js";
import { count } from "./format.js";
import { pendingView } from "./pause.js";
import { styledText, textView } from "./text.js";

/** The elements that show a verified result, in order. */
export function resultViews(result: RunResult): HTMLElement[] {
  const { stdout, stderr, value, error, displays, calls, state, record } = result;
  const note = lossNote(state);
  return [
    stdout && textView("stdout", stdout),
    stderr && textView("stderr", stderr),
    ...displays.map((display, index) => displayView(display, `cell-${record.sequence}-display-${index + 1}`)),
    value && textView("value", value),
    error && element("pre", "thrown", styledText(errorText(error))),
    calls.length > 0 && callsView(result),
    result.pending && pendingView(result.pending),
    note && element("p", "note", note),
    state.freshInterpreter && record.sequence > 1 && element("p", "hint", "It started with no earlier variables."),
  ].filter((view) => view instanceof HTMLElement);
}

function errorText({ name, message, stack }: NonNullable<RunResult["error"]>): string {
  const headline = [name, message].filter(Boolean).join(": ");
  return stack.includes(headline) ? stack : `${headline}\n${stack}`.trimEnd();
}

/** Says what state the call lost. Empty if it lost none. */
function lossNote(state: RunResult["state"]): string {
  if (state.rolledBack) return "Variables and files went back to how they were before this call.";
  if (!state.filesPersist) return "The session's variables and files were lost.";
  return state.stateKept ? "" : "No variables are kept for the next call. The files are.";
}

function callsView({ calls, callsTotal }: RunResult): HTMLElement {
  const listed = calls.length < callsTotal ? `, of which ${calls.length} are listed` : "";
  return callList(count(callsTotal, "brokered call") + listed, calls.map(callView));
}

export function callView({ grant, method, path, status, problem, sent, changes }: BrokeredCall): HTMLElement {
  const failure = sent ? "no answer" : "refused";
  const ending = problem === undefined ? `${status}` : failure;
  const notes = [grant, changes && sent && "may have changed something", problem].filter(Boolean).join(" · ");
  return element(
    "li",
    "",
    element("b", problem === undefined && status < 400 ? "good" : "bad", ending),
    element("span", "", element("code", "", `${method} ${path}`), " ", element("span", "hint", notes)),
  );
}
