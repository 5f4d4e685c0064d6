// The types that every adapter exports.

export type { AccessOptions, Attributes, Credentials, ForUser } from "../access.js";
export type { CallToApprove, PausedOutput } from "../code-mode/approvals.js";
export type { CodeModeOptions } from "../code-mode/options.js";
export type { FileOutput } from "./changed-files.js";
export type { ApiChanges } from "./changes.js";
export type { DisplayOutput } from "./displays.js";
export type { ExecuteCodeInput } from "./input.js";
export type { KeyedToolsOptions, KeyedUserOptions } from "./keyed.js";
export type { ToolOptions } from "./options.js";
export type { ExecuteCodeOutput } from "./output.js";
