// The AI SDK's tools for conversations that the application names with a key.

import type { ToolSet } from "ai";
import { type ApprovalOptions, approvalOf, type CallContext, type ExecuteCodeTool, toTool } from "./ai-tool.js";
import { askingIn, type ResumeCodeTool, resumeTool } from "./code-mode/ai-resume.js";
import { aiCatalogue } from "./code-mode/ai-tools.js";
import type { Catalogue } from "./code-mode/catalogue.js";
import type { CallOptions } from "./tool/conversation.js";
import type { Guide } from "./tool/guide.js";
import type { ExecuteCodeInput } from "./tool/input.js";
import { type KeyedToolsOptions, keyedTool } from "./tool/keyed.js";
import * as wording from "./wording.gen.js";

export class AiTools {
  readonly #keyed: ReturnType<typeof keyedTool<CallContext>>;
  readonly #catalogue: () => Promise<Catalogue<CallContext>>;
  readonly #needsApproval: ReturnType<typeof approvalOf>;
  readonly #asks: boolean;

  /** `asks` says whether the model will have resumeCode. */
  constructor(options: KeyedToolsOptions<ToolSet, CallContext> & ApprovalOptions, { asks }: { asks: boolean }) {
    this.#keyed = keyedTool(options, ["needsApproval"]);
    this.#catalogue = aiCatalogue(options.tools, this.#keyed.codeTool.settings.requireApproval);
    this.#needsApproval = approvalOf(options);
    this.#asks = asks;
  }

  executeCode(): ExecuteCodeTool {
    const { codeTool } = this.#keyed;
    const schema = async () => {
      const guide = await codeTool.guideIfAny();
      const paragraphs = [guide?.text, ...(await this.#aboutTools(guide))];
      return codeTool.schema(guide, paragraphs.filter(Boolean).join("\n\n"));
    };
    return toTool({ ...this.#running(), description: codeTool.description(), schema });
  }

  async describedExecuteCode(): Promise<ExecuteCodeTool> {
    const { codeTool } = this.#keyed;
    const guide = await codeTool.guide();
    const description = codeTool.description(guide, ...(await this.#aboutTools(guide)));
    return toTool({ ...this.#running(), description, schema: codeTool.schema(guide) });
  }

  resumeCode(): ResumeCodeTool {
    const { conversation } = this.#keyed;
    return resumeTool({
      pausedAt: async (name, context) => conversation(context).pausedAt(name, context),
      resume: async (name, context) => conversation(context).resume(name, context, await this.#callOptions(context)),
    });
  }

  #running() {
    const execute = async (input: ExecuteCodeInput, context: CallContext) =>
      this.#keyed.conversation(context).execute(input, context, await this.#callOptions(context));
    return { execute, needsApproval: this.#needsApproval };
  }

  async #callOptions(context: CallContext): Promise<CallOptions> {
    const tools = (await this.#catalogue()).bind(context);
    return { signal: context.abortSignal, tools, asking: this.#asks ? askingIn(context.messages) : undefined };
  }

  async #aboutTools(guide: Guide | undefined): Promise<string[]> {
    return [(await this.#catalogue()).text(guide?.offered), this.#asks ? wording.sdkApprovalAsked : ""];
  }
}
