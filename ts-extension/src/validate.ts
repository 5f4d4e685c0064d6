// Types do not bind plain JavaScript, and an option that is dropped silently could be a floor.

import { tiers } from "./enums.js";
import { NotDispatchedError } from "./errors.js";
import type { Isolation } from "./gen/plimsoll/v1/run_pb.js";
import type { Checkpoint } from "./types.js";

export function demand(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new NotDispatchedError("request", otherwise);
}

export function onlyOptions<T extends object>(options: T, known: readonly (keyof T & string)[]): void {
  demand(typeof options === "object" && options !== null, "the options must be an object");
  for (const name in options) {
    demand(known.includes(name), `unknown option ${JSON.stringify(name)}; the options are ${known.join(", ")}`);
  }
}

export function oneOf<Value>(option: string, table: Record<string, Value>, name: unknown): Value {
  demand(
    typeof name === "string" && Object.hasOwn(table, name),
    `${option} must be one of ${Object.keys(table).join(", ")}`,
  );
  return table[name] as Value;
}

export function floorOf(name: unknown): Isolation {
  return name === undefined ? 0 : oneOf("minimumIsolation", tiers, name);
}

/** UTF-8 would turn a lone surrogate into U+FFFD: other code would run, and two keys or paths would become one. */
export function wellFormed(what: string, text: unknown): string {
  demand(typeof text === "string", `${what} must be a string`);
  demand(!/\p{Surrogate}/u.test(text), `${what} has a lone surrogate, which UTF-8 cannot carry`);
  return text;
}

export function textList(option: string, list: unknown): string[] {
  demand(Array.isArray(list), `${option} must be an array of strings`);
  return Array.from(list, (text) => wellFormed(`each of ${option}`, text));
}

/** A copy without repeats, so that the caller cannot change it while a call waits for its turn. */
export function grantNames(grants: unknown): string[] {
  const names = grants === undefined ? [] : textList("grants", grants);
  demand(!names.includes(""), "each of grants must be a name, not empty");
  return [...new Set(names)];
}

/** An ID that went missing must not free its user from the quotas, or list everyone's sessions. */
export function userName(user: unknown): string {
  demand(user !== "", "user must not be empty");
  return user === undefined ? "" : wellFormed("user", user);
}

export function optionalCheckpoint(checkpoint: Checkpoint | undefined): Checkpoint | undefined {
  if (checkpoint === undefined) return undefined;
  const { sessionSha256, sequence, recordSha256 } = { ...checkpoint };
  demand(
    typeof sessionSha256 === "string" &&
      typeof recordSha256 === "string" &&
      Number.isSafeInteger(sequence) &&
      sequence >= 0,
    "checkpoint must have a record's sessionSha256, sequence and recordSha256",
  );
  return { sessionSha256, sequence, recordSha256 };
}

export function optionalFlag(option: string, value: unknown): boolean {
  demand(value === undefined || typeof value === "boolean", `${option} must be true or false`);
  return value ?? false;
}

export function positiveInteger(option: string, value: number | undefined): number | undefined {
  demand(
    value === undefined || (Number.isInteger(value) && value > 0 && value < 2 ** 32),
    `${option} must be a whole number from 1 to ${2 ** 32 - 1}`,
  );
  return value;
}

export function optionalSignal(signal: AbortSignal | undefined): void {
  demand(signal === undefined || typeof signal?.addEventListener === "function", "signal must be an AbortSignal");
}

export function optionalFunction<F>(option: string, value: F | undefined): F | undefined {
  demand(value === undefined || typeof value === "function", `${option} must be a function`);
  return value;
}
