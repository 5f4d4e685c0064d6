// What a model may send.

import { languages } from "../enums.js";
import type { Language } from "../types.js";
import { oneOf, onlyOptions, wellFormed } from "../validate.js";
import { withoutFence } from "./fence.js";

export const toolName = "executeCode";

export interface ExecuteCodeInput {
  code: string;
  language?: Language | undefined;
}

/** `guide` goes with `code`, for a framework that can wait for a schema but not for a description. */
export function inputSchema(offered: readonly string[] = Object.keys(languages), guide = "") {
  return {
    type: "object" as const,
    properties: {
      code: { type: "string" as const, description: `The source to run.\n\n${guide}`.trimEnd() },
      language: { type: "string" as const, enum: [...offered], description: "Default: javascript." },
    },
    required: ["code"],
    additionalProperties: false,
  };
}

/** Gives what will run, so that an approval is asked about that. */
export function parseInput(value: unknown): ExecuteCodeInput {
  const input = value as ExecuteCodeInput;
  onlyOptions(input, ["code", "language"]);
  const code = wellFormed("code", input.code);
  // Some models send null for a property that they mean to leave out.
  if (input.language === undefined || input.language === null) return withoutFence({ code });
  oneOf("language", languages, input.language);
  return withoutFence({ code, language: input.language });
}
