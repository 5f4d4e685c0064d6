// Converts pauses, answers and pending calls to and from the wire's messages.

import { create } from "@bufbuild/protobuf";
import type * as pb from "../gen/plimsoll/v1/run_pb.js";
import { ResumeSchema } from "../gen/plimsoll/v1/run_pb.js";
import type { Pause as PbPause } from "../gen/plimsoll/v1/session_pb.js";
import { onlyOptions, optionalFlag, refuseUnless, wellFormed } from "../validate.js";
import type { Answer, Pause, PendingCall, ResumeOptions } from "./types.js";

export function toPendingCall({ id, tool, input, approval }: pb.PendingCall): PendingCall {
  if (!approval) return { id, tool, input };
  const { grant, method, path, headers, body } = approval;
  return { id, approval: { grant, method, path, headers, body } };
}

export function toPause({ sequence, firstSequence, grants, expiresUs, claimed }: PbPause): Pause {
  return {
    sequence: Number(sequence),
    firstSequence: Number(firstSequence),
    grants,
    expiresMs: Number(expiresUs / 1000n),
    claimed,
  };
}

export function toAnswer({ id, answer }: pb.Answer): Answer {
  if (answer.case === "output") return { id, output: answer.value };
  if (answer.case === "error") return { id, error: answer.value };
  return { id, approved: answer.value === true };
}

export function sequenceOf(sequence: number): bigint {
  refuseUnless(Number.isSafeInteger(sequence) && sequence > 0, "sequence must be a whole number, from 1");
  return BigInt(sequence);
}

export function fromResume({ sequence, answers = [], cancel }: ResumeOptions): pb.Resume {
  refuseUnless(Array.isArray(answers), "answers must be an array");
  return create(ResumeSchema, {
    sequence: sequenceOf(sequence),
    cancel: optionalFlag("cancel", cancel),
    answers: answers.map((answer) => ({ id: wellFormed("an answer's id", answer?.id), answer: contentOf(answer) })),
  });
}

function contentOf(answer: { id: string; output?: string; error?: string; approved?: boolean }): pb.Answer["answer"] {
  onlyOptions(answer, ["id", "output", "error", "approved"]);
  const { output, error, approved } = answer;
  const given = [output, error, approved].filter((value) => value !== undefined);
  refuseUnless(given.length === 1, "an answer must have exactly one of output, error and approved");
  if (output !== undefined) return { case: "output", value: wellFormed("an answer's output, which is JSON,", output) };
  if (error !== undefined) return { case: "error", value: wellFormed("an answer's error", error) };
  return { case: "approved", value: optionalFlag("approved", approved) };
}
