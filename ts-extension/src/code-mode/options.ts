import type { PendingCall, PendingTool } from "../pause/types.js";
import { optionalFunction, refuseUnless, textList } from "../validate.js";
import type { AppTool } from "./app-tool.js";
import { Catalogue } from "./catalogue.js";

/** The options that let the model's code call the application's tools. `Tools` is the framework's own form of them. */
export interface CodeModeOptions<Tools, Context> {
  /** The code calls each as `tools.NAME`. It gets a tool's whole result, whatever the tool would show to a model. */
  tools?: Tools | undefined;
  /** Names tools that always need approval, such as an MCP server's, or those that middleware guards. */
  requireApproval?: readonly string[] | undefined;
  /**
   * Decides on each tool or route that needs approval, while the call waits. Without it the user is asked, where the
   * adapter can do that, and elsewhere such a call is denied. If it throws, the cell is cancelled.
   */
  approve?: ((call: PendingCall, context: Context) => boolean | Promise<boolean>) | undefined;
  /** Gets each error of a tool's. The code sees the message only of a `ToolError`, since others may hold secrets. */
  onToolError?: ((error: unknown, call: PendingTool) => void) | undefined;
}

export const codeModeOptionNames = ["tools", "requireApproval", "approve", "onToolError"];

export function codeModeSettings<Context>(options: CodeModeOptions<unknown, Context>) {
  return {
    requireApproval: textList("requireApproval", options.requireApproval ?? []),
    approve: optionalFunction("approve", options.approve),
    onToolError: optionalFunction("onToolError", options.onToolError),
  };
}

/** For tools that are the same for every user. */
export function fixedCatalogue<Context>(tools: AppTool<Context>[], requireApproval: readonly string[]) {
  checkRequireApproval(
    requireApproval,
    tools.map(({ name }) => name),
  );
  return new Catalogue(tools, requireApproval);
}

/** A misspelt name would leave its tool unguarded. */
export function checkRequireApproval(requireApproval: readonly string[], tools: readonly string[]): void {
  const unknown = requireApproval.find((name) => !tools.includes(name));
  refuseUnless(unknown === undefined, `requireApproval names ${JSON.stringify(unknown)}, which is not one of tools`);
}

/** The entries of an option that must be an object of tools by name. */
export function toolEntries<Tool>(tools: Readonly<Record<string, Tool>> | undefined = {}): [string, Tool][] {
  // An array, a Map or a promise would otherwise pass as no tools, or as tools named by number.
  const isPlain =
    typeof tools === "object" && tools !== null && !(Symbol.iterator in tools) && !(tools instanceof Promise);
  refuseUnless(isPlain, "tools must be an object of tools by name");
  return Object.entries(tools);
}

export function toolList<Tool>(tools: readonly Tool[] | undefined = []): readonly Tool[] {
  refuseUnless(Array.isArray(tools), "tools must be an array of tools");
  return tools;
}
