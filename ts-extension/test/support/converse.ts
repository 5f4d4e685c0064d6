import { generateText, stepCountIs } from "ai";
import type { executeCode } from "../../src/ai.js";
import type { inputSchema } from "../../src/tool/input.js";
import { scriptedModel } from "./model.js";

/** Runs a scripted conversation. `seen` is all that the model was sent in the end, and `told` its tool at each step. */
export async function converse(tool: ReturnType<typeof executeCode>, ...script: object[][]) {
  const model = scriptedModel(...script);
  const { steps } = await generateText({ model, tools: { executeCode: tool }, prompt: "Go", stopWhen: stepCountIs(9) });
  return {
    outputs: steps.flatMap((step) => step.staticToolResults.map(({ output }) => output)),
    errors: steps.flatMap((step) => step.content.flatMap((part) => (part.type === "tool-error" ? [part.error] : []))),
    told: model.doGenerateCalls.map(({ tools }) => toldOf(tools?.[0])),
    seen: JSON.stringify(model.doGenerateCalls.at(-1)?.prompt),
  };
}

function toldOf(tool: unknown) {
  const { description, inputSchema: schema } = tool as {
    description: string;
    inputSchema: ReturnType<typeof inputSchema>;
  };
  return { description, code: schema.properties.code.description, languages: schema.properties.language.enum };
}
