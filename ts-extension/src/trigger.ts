// The code tool for Trigger.dev's chat agents.

export { askForApprovals } from "./code-mode/ai-ask.js";
export type { ResumeCodeInput } from "./code-mode/ai-messages.js";
export type { CodeTools, ResumeCodeOutput } from "./code-mode/ai-resume.js";
export { type PictureOptions, withPictures } from "./pictures/middleware.js";
export type * from "./tool/public.js";
export type { AttachmentError } from "./trigger/announce.js";
export type { OutputDelta } from "./trigger/deltas.js";
export { downloadResponse } from "./trigger/download.js";
export type { RewindOption } from "./trigger/follower.js";
export { type AttachmentOptions, withAttachments, withAttachmentsAsNames } from "./trigger/prompt.js";
export type {
  ChatEvent,
  ChatSandbox,
  ChatSandboxOptions,
  ChatSandboxToolsOptions,
  ChatSandboxUserOptions,
  ChatSandboxWithTools,
} from "./trigger/sandbox.js";
export { chatSandbox } from "./trigger/sandbox.js";
