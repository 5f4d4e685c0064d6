// What passes between a cell and one of the application's tools.

import { refuseUnless } from "../validate.js";
import type { ToolCall } from "./types.js";

/** A tool's failure whose message the code, and so the model, may see. The messages of other errors are withheld. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

/** A call whose input has been checked, and that has not run. */
export interface PreparedCall {
  needsApproval: boolean;
  run(): unknown;
}

/** Checks a call's input, and has no other effect. It can be asked about one call many times. */
export type Prepare = (input: unknown, call: ToolCall) => Promise<PreparedCall>;

/** Refuses a name that the daemon would, or that JavaScript looks up on any object. */
export function checkToolName(name: string): void {
  const quoted = JSON.stringify(name);
  refuseUnless(/^[\w$.-]{1,128}$/.test(name), `the tool ${quoted} needs a name of 1 to 128 letters, digits and "_$.-"`);
  const isTaken = name in {} || name === "then" || name === "toJSON";
  refuseUnless(!isTaken, `code could not call a tool named ${quoted}: give it another name`);
}

/** Parses what the code gave a tool. It refuses what would reach the tool changed, or could change other objects. */
export function parseToolInput(json: string): unknown {
  return JSON.parse(json, (key, value) => {
    if (key === "__proto__") throw new ToolError("the input cannot have a key named __proto__");
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new ToolError("the input has a number past 2^53, which would lose digits: give it as a string");
    }
    return value;
  });
}

export function outputJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch (cause) {
    throw new ToolError("the tool ran, but its result cannot be written as JSON", { cause });
  }
}

const messageChars = 4000;

/** What the code is told of a tool's failure. */
export function failureText(error: unknown): string {
  const message = error instanceof ToolError ? error.message.slice(0, messageChars) : "";
  return message.replace(/\p{Surrogate}/gu, "\uFFFD") || "the tool failed";
}
