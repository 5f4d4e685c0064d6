export { Plimsoll } from "./client.js";
export type { Check, RefusalReason } from "./errors.js";
export { MayHaveRunError, NotDispatchedError, PlimsollError, VerificationError } from "./errors.js";
export { verifyAnswer, verifyChain } from "./record/json.js";
export type {
  BrokeredCall,
  Description,
  Files,
  Grant,
  Isolation,
  Language,
  OpenSessionOptions,
  Outcome,
  OutputChunk,
  PlimsollOptions,
  ProjectOptions,
  RawOutput,
  RunOptions,
  RunRecord,
  RunResult,
  Session,
  SessionKey,
} from "./types.js";
