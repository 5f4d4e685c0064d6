// The package's names for the wire's enums.

import * as pb from "./gen/plimsoll/v1/run_pb.js";
import type { Isolation, Language, Outcome } from "./types.js";

export const tiers: Record<Isolation, pb.Isolation> = {
  process: pb.Isolation.PROCESS,
  container: pb.Isolation.CONTAINER,
  kernel: pb.Isolation.KERNEL,
  vm: pb.Isolation.VM,
};

export const languages: Record<Language, pb.Language> = {
  javascript: pb.Language.JAVASCRIPT,
  typescript: pb.Language.TYPESCRIPT,
  python: pb.Language.PYTHON,
};

export const outcomes: Record<Outcome | "paused", pb.Outcome> = {
  ok: pb.Outcome.OK,
  error: pb.Outcome.ERROR,
  timeout: pb.Outcome.TIMEOUT,
  out_of_memory: pb.Outcome.OUT_OF_MEMORY,
  interrupted: pb.Outcome.INTERRUPTED,
  lost: pb.Outcome.LOST,
  paused: pb.Outcome.PAUSED,
};

/** Undefined for a value that is too new for this client to know. */
export function nameOf<Name extends string>(table: Record<Name, number>, value: number): Name | undefined {
  return (Object.keys(table) as Name[]).find((name) => table[name] === value);
}

/** Names a tier of at least `process`. Greater is stronger, so one that is too new to know is at least `vm`. */
export function tierName(tier: pb.Isolation): Isolation {
  return nameOf(tiers, tier) ?? "vm";
}

export const endings = { completed: pb.Ending.COMPLETED, failed: pb.Ending.FAILED, faulted: pb.Ending.FAULTED };
