// The tools that a model's code can call, and what the model is told of them.

import { fill } from "../fill.js";
import { checkToolName, type Prepare, ToolError } from "../pause/tool.js";
import { clip } from "../tool/clip.js";
import { refuseUnless } from "../validate.js";
import * as wording from "../wording.gen.js";
import { type AppTool, checkJsonSchema, invalidInput, type JsonSchema, unknownField } from "./app-tool.js";
import { signature } from "./signature.js";

/** The description goes to the model with every step. Past this, the code searches for the tools in its place. */
const signatureChars = 6000;
const nameChars = 1000;
const matchesGiven = 10;

export class Catalogue<Context> {
  readonly #tools = new Map<string, AppTool<Context>>();
  /** The signatures, or for a large catalogue how to find them. */
  readonly #listing: string;

  /** `requireApproval` names tools that always need approval, whatever they say themselves. */
  constructor(given: readonly AppTool<Context>[], requireApproval: readonly string[]) {
    const tools = given.map((tool) => (requireApproval.includes(tool.name) ? withApproval(tool) : tool));
    for (const tool of tools) this.#add(tool);
    this.#listing = tools.map(signature).join("\n");
    if (this.#listing.length <= signatureChars) return;

    const helpers = [searchTool(tools), describeTool(tools)];
    for (const helper of helpers) this.#add(helper);
    const names = clip(tools.map(({ name }) => name).join(", "), nameChars);
    this.#listing = [fill(wording.sdkToolsMany, { count: tools.length, names }), ...helpers.map(signature)].join("\n");
  }

  #add(tool: AppTool<Context>): void {
    checkToolName(tool.name);
    refuseUnless(!this.#tools.has(tool.name), `two tools are named ${JSON.stringify(tool.name)}: rename one`);
    this.#tools.set(tool.name, tool);
  }

  /** What to tell the model. Empty if there are no tools. */
  text(languages: readonly string[] = ["python"]): string {
    if (this.#tools.size === 0) return "";
    const python = languages.includes("python") ? [wording.sdkToolsPython] : [];
    return [wording.sdkToolsIntroduction, ...python, this.#listing].join("\n");
  }

  /** The tools for one call of the code tool. */
  bind(context: Context): Map<string, Prepare> {
    const bound = [...this.#tools].map(([name, tool]): [string, Prepare] => [
      name,
      async (input, call) => {
        const prepared = await tool.prepare(input, call, context);
        const unknown = prepared.needsApproval && unknownField(tool.inputSchema, input);
        if (unknown) throw invalidInput([`${unknown} is not one of its fields`]);
        return prepared;
      },
    ]);
    return new Map(bound);
  }
}

function withApproval<Context>(tool: AppTool<Context>): AppTool<Context> {
  return {
    ...tool,
    approval: "always",
    prepare: async (...args) => ({ ...(await tool.prepare(...args)), needsApproval: true }),
  };
}

function searchTool<Context>(tools: AppTool<Context>[]): AppTool<Context> {
  const outputSchema: JsonSchema = { type: "array", items: { type: "string" } };
  return helper({ name: "searchTools", description: wording.sdkToolsSearch, outputSchema }, "query", (query) => {
    const wanted = wordsOf(query);
    const count = (text: string) => {
      const words = wordsOf(text);
      return wanted.filter((word) => words.some((each) => each.startsWith(word))).length;
    };
    return tools
      .map((tool) => ({ tool, score: 2 * count(tool.name) + count(tool.description) }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score)
      .slice(0, matchesGiven)
      .map(({ tool }) => signature(tool));
  });
}

function describeTool<Context>(tools: AppTool<Context>[]): AppTool<Context> {
  return helper(
    { name: "describeTool", description: wording.sdkToolsDescribe, outputSchema: undefined },
    "name",
    (name) => {
      const tool = tools.find((each) => each.name === name);
      if (!tool) throw new ToolError("there is no tool of that name");
      const { description, inputSchema, outputSchema } = tool;
      return { signature: signature(tool), description, inputSchema, outputSchema };
    },
  );
}

/** Makes a tool that takes one short text. */
function helper<Context>(
  about: Pick<AppTool<Context>, "name" | "description" | "outputSchema">,
  field: string,
  run: (text: string) => unknown,
): AppTool<Context> {
  const properties: JsonSchema["properties"] = { [field]: { type: "string", maxLength: 200 } };
  const inputSchema: JsonSchema = { type: "object", properties, required: [field] };
  return {
    ...about,
    inputSchema,
    approval: "never",
    async prepare(input) {
      checkJsonSchema(inputSchema, input);
      return { needsApproval: false, run: () => run(Object(input)[field]) };
    },
  };
}

/** Splits `listOpenOrders` and `list-open-orders` alike. A plural finds its singular. */
function wordsOf(text: string): string[] {
  const spaced = text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase();
  return (spaced.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.replace(/(?<=...)s$/, ""));
}
