// What a model may send.

import { languages } from "../enums.js";
import type { Language } from "../types.js";
import { oneOf, onlyOptions, wellFormed } from "../validate.js";
import * as wording from "../wording.gen.js";
import { withoutFence } from "./fence.js";

export const toolName = "executeCode";

/** What a model gives to the tool. The language is JavaScript by default. */
export interface ExecuteCodeInput {
  code: string;
  language?: Language | undefined;
}

/**
 * The tool's JSON Schema. `guide` is added to the description of `code`, for a framework that can wait for a schema but
 * not for a tool's description.
 */
export function inputSchema(offered: readonly string[] = Object.keys(languages), guide = "") {
  return {
    type: "object" as const,
    properties: {
      code: { type: "string" as const, description: `${wording.inputCode}\n\n${guide}`.trimEnd() },
      language: { type: "string" as const, enum: [...offered], description: wording.inputLanguage },
    },
    required: ["code"],
    additionalProperties: false,
  };
}

/** Checks a model's input and removes its fences, so that a person who approves the call sees exactly what will run. */
export function parseInput(value: unknown): ExecuteCodeInput {
  const input = value as ExecuteCodeInput;
  onlyOptions(input, ["code", "language"]);
  const code = wellFormed("code", input.code);
  // Some models send null for a property that they mean to leave out.
  if (input.language === undefined || input.language === null) return withoutFence({ code });
  oneOf("language", languages, input.language);
  return withoutFence({ code, language: input.language });
}
