import { NotDispatchedError } from "../errors.js";
import type { SessionKey } from "../types.js";
import { demand } from "../validate.js";
import type { Conversation } from "./conversation.js";
import { CodeTool } from "./core.js";
import { inputSchema, parseInput } from "./input.js";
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

export function keyedTool<Context>(options: KeyedOptions<Context>, adapterOptions: readonly string[] = []) {
  const core = new CodeTool(options, ["key", "user", ...adapterOptions]);
  const { key, user } = options;
  if (typeof key !== "function" && typeof user !== "function") {
    const only = core.conversation(key, user);
    return { core, conversation: (_: Context): Conversation => only };
  }
  if (typeof key !== "function") core.conversation(key); // A bad key should not wait for the first call.
  const conversation = (context: Context): Conversation => {
    const name = resolve("user", user, context);
    demand(name !== undefined || user === undefined, "the user function gave no name");
    return core.conversation(resolve("key", key, context), name);
  };
  return { core, conversation };
}

function resolve<Context, T>(option: string, value: T | ((context: Context) => T), context: Context): T {
  try {
    return typeof value === "function" ? (value as (context: Context) => T)(context) : value;
  } catch (cause) {
    // Its own message would reach the model, and could hold a secret.
    throw new NotDispatchedError("permission", `the application's ${option} function failed`, { cause });
  }
}

/** For a framework that takes a tool's description once. If the daemon cannot give its part now, that is left out. */
export async function describedTool<Context>(options: KeyedOptions<Context>) {
  const { core, conversation } = keyedTool(options);
  const guide = await core.guideIfAny();
  return {
    description: core.description(guide),
    schema: inputSchema(guide?.languages),
    execute: async (input: unknown, context: Context, signal: AbortSignal | undefined) =>
      conversation(context).execute(parseInput(input), { signal }),
  };
}
