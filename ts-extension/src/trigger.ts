// The code tool for Trigger.dev's chat agents.

export type * from "./tool/public.js";
export type { AttachmentError } from "./trigger/announce.js";
export type { OutputDelta } from "./trigger/deltas.js";
export { downloadResponse } from "./trigger/download.js";
export { withAttachmentsAsNames } from "./trigger/prompt.js";
export type { ChatEvent, ChatSandbox, ChatSandboxOptions, ChatSandboxUserOptions } from "./trigger/sandbox.js";
export { chatSandbox } from "./trigger/sandbox.js";
