// Shows what a paused cell waits for, and how it was answered. Only the application can answer it.

import type { Answer, PendingCall } from "../src/index.js";
import { clip } from "../src/tool/clip.js";
import { callList, element } from "./dom.js";
import { count } from "./format.js";

const charsShown = 2000;

export function pendingView(pending: PendingCall[]): HTMLElement {
  return callList(`Paused for ${count(pending.length, "call")}`, pending.map(callView));
}

function callView(call: PendingCall): HTMLElement {
  const { approval } = call;
  const text = approval
    ? `${approval.method} ${approval.path} ${new TextDecoder().decode(approval.body)}`
    : `tools.${call.tool}(${call.input})`;
  const note = approval ? `${approval.grant} · needs approval` : "";
  const what = element("span", "", element("code", "", clip(text, charsShown)), " ", element("span", "hint", note));
  return element("li", "", element("b", "", call.id), what);
}

export function answerLine(answer: Answer): string {
  if ("approved" in answer) return `${answer.id}: ${answer.approved ? "approved" : "denied"}`;
  return clip(`${answer.id}: ${"output" in answer ? answer.output : `failed: ${answer.error}`}`, charsShown);
}
