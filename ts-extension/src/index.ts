// The package's main entry: the client, its errors and the verifier. It needs none of the optional peers.

export type { AccessOptions, Attributes, Credentials, ForUser } from "./access.js";
export { interrupt, sessionActivity } from "./activity.js";
export { Plimsoll } from "./client.js";
export type { Check, RefusalReason } from "./errors.js";
export { MayHaveRunError, NotDispatchedError, PlimsollError, VerificationError } from "./errors.js";
export type { FileDownload, FileRange, RangeOptions } from "./files/download.js";
export { downloadFile, readRange } from "./files/download.js";
export type { SandboxLink } from "./files/links.js";
export { sandboxLinks } from "./files/links.js";
export { fileResponse } from "./files/response.js";
export type { TransferOptions } from "./files/transfer.js";
export { removeFiles, uploadFile } from "./files/upload.js";
export { claimPause, isPaused, resume, runPausable } from "./pause/raw.js";
export { ToolError } from "./pause/tool.js";
export type * from "./pause/types.js";
export { runWithTools } from "./pause/with-tools.js";
export type { ScalePictureOptions } from "./pictures/scale.js";
export type { Picture } from "./pictures/size.js";
export { verifyAnswer, verifyChain } from "./record/json.js";
export { forkAt, rewind, storeVariables } from "./rewind.js";
export type {
  BrokeredCall,
  CheckedCall,
  Checkpoint,
  Description,
  EarlierState,
  FileChange,
  Files,
  Grant,
  Isolation,
  Language,
  LastingCall,
  OpenSessionOptions,
  Outcome,
  OutputChunk,
  PlimsollOptions,
  ProjectOptions,
  RawOutput,
  RejoinOptions,
  RewindOptions,
  RunOptions,
  RunRecord,
  RunResult,
  Session,
  SessionActivity,
  SessionFilter,
  SessionInfo,
  SessionKey,
  SessionToken,
  Simulator,
  StoredCall,
  StoredRequest,
  TrialOptions,
  TrialResult,
  UnfinishedCall,
  UserSessionOptions,
} from "./types.js";
export type { Usage, UsageFilter, UsageReport } from "./usage.js";
