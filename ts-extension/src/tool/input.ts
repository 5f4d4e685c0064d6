// What a model is told about the tool, and what it may send.

import { languages } from "../enums.js";
import type { Language } from "../types.js";
import { oneOf, onlyOptions, wellFormed } from "../validate.js";

export interface ExecuteCodeInput {
  code: string;
  language?: Language | undefined;
}

export const defaultDescription = [
  "Runs code in a sandbox with no network, like a cell of a notebook.",
  "Returns what it printed and the value of its last expression.",
  "Top-level variables and files normally last from one call to the next. Each result says whether they did:",
  "freshInterpreter means that the call started with no earlier variables,",
  "stateKept and filesPersist that variables and files are there for the next call,",
  "and rolledBack that this call's changes were undone.",
  "Long output is cut in the middle, so print only what you need.",
].join(" ");

export const inputSchema = {
  type: "object" as const,
  properties: {
    code: { type: "string" as const, description: "The source to run." },
    language: { type: "string" as const, enum: Object.keys(languages), description: "Default: javascript." },
  },
  required: ["code"],
  additionalProperties: false,
};

export function parseInput(value: unknown): ExecuteCodeInput {
  const input = value as ExecuteCodeInput;
  onlyOptions(input, ["code", "language"]);
  const code = wellFormed("code", input.code);
  // Some models send null for a property that they mean to leave out.
  if (input.language === undefined || input.language === null) return { code };
  oneOf("language", languages, input.language);
  return { code, language: input.language };
}
