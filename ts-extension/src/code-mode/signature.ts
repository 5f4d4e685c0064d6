// Writes a tool's schemas as a TypeScript signature, which costs a model far fewer tokens.

import { clip } from "../tool/clip.js";
import * as wording from "../wording.gen.js";
import type { AppTool, JsonSchema } from "./app-tool.js";

/** Deeper types are shown as `unknown`. This also ends a schema that refers to itself. */
const maxDepth = 6;
/** References can make a small schema into a huge type. */
const maxTypes = 200;
const descriptionChars = 300;
const fieldDescriptionChars = 100;

const approvalNotes = { always: wording.sdkToolNeedsApproval, sometimes: wording.sdkToolMayNeedApproval, never: "" };

export type Described = Omit<AppTool<unknown>, "prepare">;

/** One line, such as `tools.refund({ id: string }): { ok: boolean } // Refunds an order. Needs approval.` */
export function signature({ name, description, inputSchema, outputSchema, approval }: Described): string {
  const callee = isIdentifier(name) ? `tools.${name}` : `tools[${JSON.stringify(name)}]`;
  const note = [oneLine(description, descriptionChars), approvalNotes[approval]].filter(Boolean).join(" ");
  const line = `${callee}(${new TypeWriter(inputSchema).whole()}): ${new TypeWriter(outputSchema ?? {}).whole()}`;
  return note ? `${line} // ${note}` : line;
}

/** Python's `tools` leaves names that begin with an underscore to the language. */
function isIdentifier(name: string): boolean {
  return /^[A-Za-z]\w*$/.test(name);
}

function oneLine(text: string, chars: number): string {
  return clip(text.replace(/\s+/g, " ").trim(), chars);
}

class TypeWriter {
  readonly #root: JsonSchema;
  #typesLeft = maxTypes;

  constructor(root: JsonSchema) {
    this.#root = root;
  }

  whole(): string {
    return this.#type(this.#root, 0);
  }

  #type(schema: JsonSchema | boolean | undefined, depth: number): string {
    if (typeof schema !== "object" || !schema || depth > maxDepth || this.#typesLeft-- <= 0) return "unknown";
    const inner = (each: JsonSchema | boolean | undefined) => this.#type(each, depth + 1);
    if (schema.$ref) return inner(this.#lookUp(schema.$ref));
    if ("const" in schema) return JSON.stringify(schema.const);
    if (schema.enum) return union(schema.enum.map((value) => JSON.stringify(value)));
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices && !schema.properties) return union(choices.map(inner));
    if (schema.allOf && !schema.properties) return schema.allOf.map((each) => grouped(inner(each))).join(" & ");
    const kinds = [schema.type ?? (schema.properties ? "object" : "unknown")].flat();
    return union(kinds.map((kind) => this.#ofKind(kind, schema, inner)));
  }

  #ofKind(kind: string, schema: JsonSchema, inner: (schema: JsonSchema | boolean | undefined) => string): string {
    if (kind === "integer") return "number";
    if (kind === "array") {
      const items = schema.prefixItems ?? schema.items;
      return Array.isArray(items) ? `[${items.flat().map(inner).join(", ")}]` : `${grouped(inner(items))}[]`;
    }
    if (kind !== "object") return kind;
    const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => {
      const key = isIdentifier(name) ? name : JSON.stringify(name);
      return `${key}${schema.required?.includes(name) ? "" : "?"}: ${inner(field)}${commentOn(field)}`;
    });
    if (fields.length > 0) return `{ ${fields.join(", ")} }`;
    const hasNoFields = schema.additionalProperties === false || (schema.properties && !schema.additionalProperties);
    return hasNoFields ? "{}" : `Record<string, ${inner(schema.additionalProperties)}>`;
  }

  /** Follows a reference within the same schema, such as `#/$defs/Order`. */
  #lookUp(reference: string): JsonSchema | undefined {
    const [start, ...path] = reference.split("/");
    return start === "#" ? path.reduce((schema, name) => schema?.[name], this.#root) : undefined;
  }
}

function commentOn(field: JsonSchema | boolean): string {
  const { description, format } = Object(field);
  const text = description ?? format;
  return typeof text === "string" ? ` /* ${oneLine(text, fieldDescriptionChars).replaceAll("*/", "* /")} */` : "";
}

function union(types: string[]): string {
  return [...new Set(types)].join(" | ");
}

function grouped(type: string): string {
  return / [|&] /.test(type) ? `(${type})` : type;
}
