// The one shape that every framework's tools are brought to.

import { type Schema, Validator } from "@cfworker/json-schema";
import { type PreparedCall, ToolError } from "../pause/tool.js";
import type { ToolCall } from "../pause/types.js";

export type JsonSchema = Schema;

/** One of the application's tools. `Context` is what its framework gives to each call of the code tool. */
export interface AppTool<Context> {
  name: string;
  description: string;
  inputSchema: JsonSchema;
  outputSchema: JsonSchema | undefined;
  /** What the model is told. `prepare` has the last word. */
  approval: "always" | "sometimes" | "never";
  /** Checks the input against the tool's schema, and runs nothing. */
  prepare(input: unknown, call: ToolCall, context: Context): Promise<PreparedCall>;
}

/** Reads a framework's setting, which is a flag or a function. */
export function approvalKind(setting: unknown): AppTool<unknown>["approval"] {
  if (typeof setting === "function") return "sometimes";
  return setting ? "always" : "never";
}

const problemsShown = 5;

/** The error for an input that fails its schema. Each problem begins with its place in the input. */
export function invalidInput(problems: readonly string[]): ToolError {
  return new ToolError(`the input does not match the tool's schema: ${problems.slice(0, problemsShown).join("; ")}`);
}

/** For a tool that has only a JSON Schema, as an MCP server's does. */
export function checkJsonSchema(schema: JsonSchema, input: unknown): void {
  // The validator writes into its schema, which is the application's.
  const { valid, errors } = new Validator(JSON.parse(JSON.stringify(schema)), "2019-09").validate(input);
  // It reports each enclosing value before the one that is wrong.
  if (!valid) throw invalidInput(errors.reverse().map(({ instanceLocation, error }) => `${instanceLocation} ${error}`));
}

/**
 * Finds a field that the schema does not name, and gives its place. Most tools drop such a field, so a person who is
 * shown it would approve something other than what is done.
 */
export function unknownField(
  schema: JsonSchema | boolean | undefined,
  value: unknown,
  place = "#",
): string | undefined {
  if (typeof schema !== "object" || typeof value !== "object" || value === null) return undefined;
  const choices = (schema.anyOf ?? schema.oneOf)?.filter((choice) => choice.type !== "null");
  if (choices && !schema.properties) {
    const found = choices.map((choice) => unknownField(choice, value, place));
    return found.includes(undefined) ? undefined : found[0];
  }
  const { properties, items, additionalProperties, patternProperties, allOf } = schema;
  const isClosed = properties && !(additionalProperties || patternProperties || allOf || choices);
  for (const [key, inner] of Object.entries(value)) {
    const isNamed = properties && Object.hasOwn(properties, key);
    if (isClosed && !isNamed) return `${place}/${key}`;
    const itemSchema = Array.isArray(items) ? undefined : items;
    const found = unknownField(isNamed ? properties[key] : itemSchema, inner, `${place}/${key}`);
    if (found) return found;
  }
  return undefined;
}

interface Issue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined;
}

type Validation = { value?: unknown; issues?: readonly Issue[] | undefined };

/** The part of Standard Schema that checks a value. Zod, Valibot and ArkType all have it. */
export interface StandardSchema {
  "~standard": { validate(value: unknown): Validation | Promise<Validation> };
}

export function isStandardSchema(schema: unknown): schema is StandardSchema {
  return "~standard" in Object(schema);
}

/** Gives the input as the schema has parsed it. */
export async function checkStandardSchema(schema: StandardSchema, input: unknown): Promise<unknown> {
  const { value, issues } = await schema["~standard"].validate(input);
  if (!issues) return value;
  const place = ({ path = [] }: Issue) => path.map((part) => String(typeof part === "object" ? part.key : part));
  throw invalidInput(issues.map((issue) => `${["#", ...place(issue)].join("/")} ${issue.message}`));
}
