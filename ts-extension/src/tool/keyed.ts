// The code tool for frameworks in which the application names each conversation with a key.

import type { AccessOptions } from "../access.js";
import type { AppTool } from "../code-mode/app-tool.js";
import { type CodeModeOptions, fixedCatalogue } from "../code-mode/options.js";
import { NotDispatchedError } from "../errors.js";
import type { SessionKey } from "../types.js";
import { refuseUnless } from "../validate.js";
import { CodeTool } from "./code-tool.js";
import type { Conversation } from "./conversation.js";
import { parseInput } from "./input.js";
import type { ToolOptions } from "./options.js";

/** `Context` is what the framework gives to each call of a tool. */
export interface KeyedOptions<Context> extends ToolOptions {
  /**
   * Names the conversation, such as `[userId, chatId]`. All who use one key share its variables and files. Give a
   * function if one tool serves many conversations.
   */
  key: SessionKey | ((context: Context) => SessionKey);
  /** Your name for the end user, whose quotas the session counts against. Default: none. */
  user?: string | ((context: Context) => string) | undefined;
}

/**
 * {@link KeyedOptions} for a tool whose grants depend on the end user, or act as that user. The framework takes one
 * description for all users, so if `grants` is a function the model is told of every API that the token has.
 */
export interface KeyedUserOptions<Context> extends Omit<KeyedOptions<Context>, "grants">, AccessOptions<Context> {}

/** {@link KeyedUserOptions} for code that calls the application's tools. */
export interface KeyedToolsOptions<Tools, Context> extends KeyedUserOptions<Context>, CodeModeOptions<Tools, Context> {}

/** Returns the tool, and a function that finds the conversation for a call's context. */
export function keyedTool<Context>(options: KeyedUserOptions<Context>, adapterOptions: readonly string[] = []) {
  const codeTool = new CodeTool(options, ["key", "user", ...adapterOptions]);
  const { key, user } = options;
  if (typeof key !== "function" && typeof user !== "function") {
    const only = codeTool.conversation(key, user);
    return { codeTool, conversation: (_: Context): Conversation<Context> => only };
  }
  // This checks a fixed key now, so that a bad one fails before the first call.
  if (typeof key !== "function") codeTool.conversation(key);
  const conversation = (context: Context): Conversation<Context> => {
    const name = resolve("user", user, context);
    refuseUnless(name !== undefined || user === undefined, "the user function gave no name");
    return codeTool.conversation(resolve("key", key, context), name);
  };
  return { codeTool, conversation };
}

/** Returns an option's value, or calls it if it is a function. */
function resolve<Context, T>(option: string, value: T | ((context: Context) => T), context: Context): T {
  try {
    return typeof value === "function" ? (value as (context: Context) => T)(context) : value;
  } catch (cause) {
    // The message of what was thrown would reach the model, and could hold a secret.
    throw new NotDispatchedError("permission", `the application's ${option} function failed`, { cause });
  }
}

/**
 * For a framework that takes a tool's description once. If the daemon does not answer now, the description lacks its
 * languages, packages, limits and APIs.
 */
export async function describedTool<Context>(options: KeyedUserOptions<Context>, tools: AppTool<Context>[]) {
  const { codeTool, conversation } = keyedTool(options);
  const catalogue = fixedCatalogue(tools, codeTool.settings.requireApproval);
  const guide = await codeTool.guideIfAny();
  return {
    description: codeTool.description(guide, catalogue.text(guide?.offered)),
    schema: codeTool.schema(guide),
    execute: async (input: unknown, context: Context, signal: AbortSignal | undefined) =>
      conversation(context).execute(parseInput(input, guide?.offered), context, {
        signal,
        tools: catalogue.bind(context),
      }),
  };
}
