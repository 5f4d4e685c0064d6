import type { Session } from "../types.js";
import { optionalFunction, refuseUnless } from "../validate.js";
import { decideInTurn, Exchange } from "./exchange.js";
import { joinResults } from "./join.js";
import { runPausable } from "./raw.js";
import { checkToolName, type Prepare } from "./tool.js";
import type { CellResult, RunWithToolsOptions, ToolDefinition, ToolFunction } from "./types.js";

/**
 * Runs a cell that can call tools, and routes that need approval, and answers each of its pauses. It runs no tool twice.
 * `signal` cancels the cell, and the call then resolves as usual. The session refuses other code until it has.
 */
export async function runWithTools(session: Session, options: RunWithToolsOptions): Promise<CellResult> {
  const { tools: given = {}, approve, onToolError, ...cell } = { ...options };
  refuseUnless(typeof given === "object" && given && !(Symbol.iterator in given), "tools must be an object, by name");
  optionalFunction("approve", approve);
  const tools = new Map(Object.entries(given).map(([name, tool]) => [name, toPrepare(name, tool)]));
  const exchange = new Exchange(session, {
    tools,
    decide: (calls) => decideInTurn(calls, (call) => approve?.(call)),
    credentials: async () => cell.credentials,
    signal: cell.signal,
    onOutput: cell.onOutput,
    onToolError: optionalFunction("onToolError", onToolError),
  });
  await exchange.begin(await runPausable(session, { ...cell, tools: [...tools.keys()] }));
  return { ...joinResults(exchange.results), results: exchange.results };
}

function toPrepare(name: string, tool: ToolFunction | ToolDefinition): Prepare {
  checkToolName(name);
  const definition: ToolDefinition = typeof tool === "function" ? { run: tool } : tool;
  refuseUnless(
    typeof definition?.run === "function",
    `the tool ${JSON.stringify(name)} must be a function, or have run`,
  );
  const { needsApproval } = definition;
  return async (input, call) => ({
    needsApproval: Boolean(typeof needsApproval === "function" ? await needsApproval(input, call) : needsApproval),
    run: () => definition.run(input, call),
  });
}
