// The public types of pauses and tools. docs/tools.md is the guide.

import type { RunOptions, RunResult } from "../types.js";

/** A cell's call of one of the application's tools. */
export interface PendingTool {
  /** No other pending call of this cell has it. */
  id: string;
  tool: string;
  /** JSON that the code chose. */
  input: string;
  approval?: never;
}

/** An API call that has not been sent. If it is approved, exactly this is sent, with the grant's headers and credential. */
export interface PendingApproval {
  id: string;
  tool?: never;
  approval: {
    grant: string;
    method: string;
    /** With its query, and with its bound parameters filled in. */
    path: string;
    /** Each like `content-type: application/json`. */
    headers: string[];
    body: Uint8Array;
  };
}

/** Something that a paused cell waits for. */
export type PendingCall = PendingTool | PendingApproval;

/** A result whose cell waits for answers. Its `outcome` is `"paused"`. */
export type PausedResult = RunResult & { pending: PendingCall[] };

/** A tool takes an `output` in JSON, an `error` that the code can catch, or a denial. An API call takes a decision. */
export type Answer = { id: string; output: string } | { id: string; error: string } | { id: string; approved: boolean };

/** What the daemon stores about a session's paused cell. */
export interface Pause {
  /** The record whose result has the pending calls. */
  sequence: number;
  /** The record of the request that began the cell. */
  firstSequence: number;
  grants: string[];
  /** When it ends by itself, in Unix milliseconds. */
  expiresMs: number;
  /** Whether someone has said that they are running its tools. */
  claimed: boolean;
}

export interface PausableOptions extends Omit<RunOptions, "deterministic"> {
  /** The names that the code may call as `tools.NAME`. Default: none, so it pauses only for approvals. */
  tools?: readonly string[] | undefined;
}

export interface ResumeOptions extends Pick<RunOptions, "credentials" | "signal" | "onOutput"> {
  /** The record that the cell is paused at. Nothing runs if it has gone on since. */
  sequence: number;
  /** One for each pending call. */
  answers?: readonly Answer[] | undefined;
  /** Interrupts the cell, in place of answering it. */
  cancel?: boolean | undefined;
}

/** What a tool is told of its call. */
export interface ToolCall {
  /** No other call in any session has it, so it can serve as an idempotency key. */
  id: string;
  /** Aborts when the cell is stopped. */
  signal: AbortSignal | undefined;
}

/** The code chose `input`, so check it before use. The result is sent as JSON. */
export type ToolFunction = (input: unknown, call: ToolCall) => unknown;

export interface ToolDefinition {
  run: ToolFunction;
  /** Whether a call must go through `approve` first. Default: false. */
  needsApproval?: boolean | ((input: unknown, call: ToolCall) => boolean | Promise<boolean>) | undefined;
}

export interface RunWithToolsOptions extends Omit<RunOptions, "deterministic"> {
  /** Calls that the code makes together run at once. */
  tools?: Readonly<Record<string, ToolFunction | ToolDefinition>> | undefined;
  /** Decides on a tool or a route that needs approval. Default: all are denied. If it throws, the cell is cancelled. */
  approve?: ((call: PendingCall) => boolean | Promise<boolean>) | undefined;
  /** Gets each error of a tool's. The code sees the message only of a `ToolError`, since others may hold secrets. */
  onToolError?: ((error: unknown, call: PendingTool) => void) | undefined;
}

/** A cell's results as one. The output, displays, files and calls are those of all. The record is the last one's. */
export interface CellResult extends RunResult {
  /** Each verified result: one for each pause, and then the one that ended the cell. */
  results: RunResult[];
}
