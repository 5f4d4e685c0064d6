// What a model may send.

import { languages } from "../enums.js";
import { fill } from "../fill.js";
import type { Language } from "../types.js";
import { onlyOptions, optionalFlag, refuseUnless, wellFormed } from "../validate.js";
import * as wording from "../wording.gen.js";
import { shellNames, withoutFence } from "./fence.js";

export const toolName = "executeCode";

/** What a model gives to the tool. */
export interface ExecuteCodeInput {
  code: string;
  /** Default: the tool's `defaultLanguage`. */
  language?: Language | undefined;
  /** Set in place of `language` when the model chose the language `shell`, whose code is commands for bash. */
  shell?: boolean | undefined;
  /** Runs the code in a new interpreter. */
  restart?: boolean | undefined;
}

/** What a tool lets a model choose. */
export interface Choices {
  /** The daemon's languages, and `shell` if it has one. */
  offered: readonly string[];
  defaultLanguage: Language;
  restart: boolean;
}

/** The choices of a daemon that has everything. */
export const allLanguages = [...Object.keys(languages), "shell"];

/**
 * The tool's JSON Schema. `guide` is added to the description of `code`, for a framework that can wait for a schema but
 * not for a tool's description.
 */
export function inputSchema({ offered, defaultLanguage, restart }: Choices, guide = "") {
  const description = fill(wording.inputLanguage, { language: defaultLanguage });
  return {
    type: "object" as const,
    properties: {
      code: { type: "string" as const, description: `${wording.inputCode}\n\n${guide}`.trimEnd() },
      language: { type: "string" as const, enum: [...offered], description },
      ...(restart && { restart: { type: "boolean" as const, description: wording.inputRestart } }),
    },
    required: ["code"],
    additionalProperties: false,
  };
}

export type InputSchema = ReturnType<typeof inputSchema>;

/**
 * Checks a model's input and removes its fences, so that a person who approves the call sees exactly what will run.
 * Given what it returned, it returns the same. `offered` is what an error suggests.
 */
export function parseInput(value: unknown, offered: readonly string[] = allLanguages): ExecuteCodeInput {
  const input = value as ExecuteCodeInput;
  onlyOptions(input, ["code", "language", "shell", "restart"]);
  const named: string | undefined = ifGiven(input.language);
  const shell = optionalFlag("shell", ifGiven(input.shell)) || shellNames.includes(named ?? "");
  const restart = optionalFlag("restart", ifGiven(input.restart));
  const language = shellNames.includes(named ?? "") ? undefined : (named as Language | undefined);
  refuseUnless(
    language === undefined || Object.hasOwn(languages, language),
    `language must be one of ${offered.join(", ")}`,
  );
  refuseUnless(!(shell && language), "give either a language or shell");
  const parsed = withoutFence({ code: wellFormed("code", input.code), language, shell });
  refuseUnless(!(parsed.shell && restart), wording.restartNeedsInterpreter);
  return { ...parsed, ...(restart && { restart }) };
}

/** Some models send null or an empty string for a property that they mean to leave out. */
function ifGiven<T>(value: T | null | ""): T | undefined {
  return value === null || value === "" ? undefined : value;
}
