// The code tool for Trigger.dev's chat agents.

export type * from "./tool/public.js";
export type { OutputDelta } from "./trigger/deltas.js";
export type { ChatEvent, ChatSandbox, ChatSandboxOptions } from "./trigger/sandbox.js";
export { chatSandbox } from "./trigger/sandbox.js";
