// How a pending call is shown, to the person who approves it and to the model.

import type { PendingCall } from "../pause/types.js";
import { hex } from "../record/digest.js";
import { newDecoder } from "../text.js";
import { andMore } from "../tool/and-more.js";
import { clip } from "../tool/clip.js";

/** A verified pending call as plain JSON. The code chose its contents, so show them only as text. */
export type CallToApprove =
  | { id: string; tool: string; input: unknown }
  | {
      id: string;
      grant: string;
      method: string;
      path: string;
      headers: string[];
      /** Absent if the body is not UTF-8. */
      body?: string;
      /** The body, if it is not UTF-8. */
      bodyHex?: string;
    };

/** Names one pause of one session. */
export interface PauseName {
  sequence: number;
  recordSha256: string;
}

/** What a paused cell waits for a person to decide. */
export interface PausedOutput extends PauseName {
  calls: CallToApprove[];
}

export function toCallToApprove(call: PendingCall): CallToApprove {
  if (!call.approval) return { id: call.id, tool: call.tool, input: JSON.parse(call.input) };
  const { body, ...request } = call.approval;
  try {
    return { id: call.id, ...request, body: newDecoder(true).decode(body) };
  } catch {
    return { id: call.id, ...request, bodyHex: hex(body) };
  }
}

const callsNamed = 20;
const inputChars = 200;

/** Lists calls in a sentence for the model. If there are many, it has the latest. */
export function callList(calls: readonly PendingCall[]): string {
  const names = calls.slice(-callsNamed).map((call) => {
    if (!call.approval) return `${call.tool}(${clip(call.input, inputChars)})`;
    const { grant, method, path } = call.approval;
    return `${grant}: ${method} ${clip(path, inputChars)}`;
  });
  return andMore(names, calls.length).join("; ");
}
