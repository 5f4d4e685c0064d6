// The code tool in the AI SDK's shape, which Trigger.dev uses too.

import * as ai from "ai";
import { type ExecuteCodeInput, type InputSchema, parseInput } from "./tool/input.js";
import { type ExecuteCodeOutput, forModel } from "./tool/output.js";
import { refuseUnless } from "./validate.js";

export type ExecuteCodeTool = ai.Tool<ExecuteCodeInput, ExecuteCodeOutput>;

/** What the AI SDK gives to each call of a tool. */
export type CallContext = Parameters<NonNullable<ExecuteCodeTool["execute"]>>[1];

export interface ApprovalOptions {
  /** Whether a person must approve a call before it is sent. Default: false. */
  needsApproval?: boolean | ((input: ExecuteCodeInput) => boolean | Promise<boolean>) | undefined;
}

export function approvalOf({ needsApproval = false }: ApprovalOptions) {
  refuseUnless(
    ["boolean", "function"].includes(typeof needsApproval),
    "needsApproval must be true, false or a function",
  );
  return needsApproval;
}

export function toTool(definition: {
  description: string;
  schema: InputSchema | (() => Promise<InputSchema>);
  needsApproval: ReturnType<typeof approvalOf>;
  /** It must not use the tool call's ID as a request ID. Models reuse those, and would get an earlier call's answer. */
  execute(input: ExecuteCodeInput, context: CallContext): Promise<ExecuteCodeOutput>;
}): ExecuteCodeTool {
  const { schema, ...passedOn } = definition;
  async function validate(value: unknown) {
    const checked = validator(parseInput)(value);
    if (checked.success) return checked;
    // Only an error needs the daemon's languages, and has to wait for them.
    const { properties } = typeof schema === "function" ? await schema() : schema;
    return validator((input) => parseInput(input, properties.language.enum))(value);
  }
  // The AI SDK's schema object caches its JSON Schema. Each step gets a new object, so that it sees a newer guide.
  const inputSchema = () => ai.jsonSchema<ExecuteCodeInput>(schema, { validate });
  return { ...passedOn, inputSchema, toModelOutput };
}

/** Makes the AI SDK's kind of check from a function that throws. */
export function validator<Input>(parse: (value: unknown) => Input) {
  return (value: unknown) => {
    try {
      return { success: true as const, value: parse(value) };
    } catch (error) {
      return { success: false as const, error: error as Error };
    }
  };
}

type ModelOutput = Awaited<ReturnType<NonNullable<ExecuteCodeTool["toModelOutput"]>>>;

/** Version 7 of the AI SDK renamed the image part. It exports no version number, but this export is new in it. */
const isVersion7 = "isStepCount" in ai;

export function toModelOutput({ output }: { output: ExecuteCodeOutput }): ModelOutput {
  const { json, images } = forModel(output);
  if (images.length === 0) return { type: "json", value: json as unknown as ai.JSONValue };
  const parts = images.map(({ mimeType: mediaType, data }) =>
    isVersion7 ? { type: "file", mediaType, data: { type: "data", data } } : { type: "image-data", mediaType, data },
  );
  return { type: "content", value: [{ type: "text", text: JSON.stringify(json) }, ...parts] } as ModelOutput;
}
