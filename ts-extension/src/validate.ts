// Checks a caller's options at run time. Plain JavaScript is not held to the types, and an option that was silently
// ignored could be a floor. Each function throws a refusal, because nothing has been sent yet.

import { tiers } from "./enums.js";
import { NotDispatchedError } from "./errors.js";
import type { Isolation } from "./gen/plimsoll/v1/run_pb.js";
import type { Checkpoint } from "./types.js";

export function refuseUnless(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new NotDispatchedError("request", otherwise);
}

/** Refuses any option that is not known, as a misspelt one would be. */
export function onlyOptions<T extends object>(options: T, known: readonly (keyof T & string)[]): void {
  refuseUnless(typeof options === "object" && options !== null, "the options must be an object");
  for (const name in options) {
    refuseUnless(known.includes(name), `unknown option ${JSON.stringify(name)}; the options are ${known.join(", ")}`);
  }
}

/** Returns the table's value for a name, and refuses a name that it lacks. */
export function oneOf<Value>(option: string, table: Record<string, Value>, name: unknown): Value {
  refuseUnless(
    typeof name === "string" && Object.hasOwn(table, name),
    `${option} must be one of ${Object.keys(table).join(", ")}`,
  );
  return table[name] as Value;
}

/** Returns the wire's value for a tier's name, or zero for no floor. */
export function floorOf(name: unknown): Isolation {
  return name === undefined ? 0 : oneOf("minimumIsolation", tiers, name);
}

/**
 * Requires a string that UTF-8 can carry. A lone surrogate would become U+FFFD: other code would run than was given,
 * and two different keys or paths could become one.
 */
export function wellFormed(what: string, text: unknown): string {
  refuseUnless(typeof text === "string", `${what} must be a string`);
  refuseUnless(!/\p{Surrogate}/u.test(text), `${what} has a lone surrogate, which UTF-8 cannot carry`);
  return text;
}

export function textList(option: string, list: unknown): string[] {
  refuseUnless(Array.isArray(list), `${option} must be an array of strings`);
  return Array.from(list, (text) => wellFormed(`each of ${option}`, text));
}

/** Returns a copy of an object of strings. Its refusals quote no value, since that may be a secret. */
export function textRecord(option: string, record: unknown, { optional = false } = {}): Record<string, string> {
  // A Map or a promise would otherwise pass as an object with nothing in it.
  const isPlain = Object.prototype.toString.call(record) === "[object Object]";
  refuseUnless(isPlain, `${option} must be an object of strings`);
  const entries = Object.entries(record as object).filter(([, value]) => !optional || value !== undefined);
  refuseUnless(!Object.hasOwn(record as object, "__proto__"), `none of ${option} can be named __proto__`);
  const checked = ([name, value]: [string, unknown]) => [
    wellFormed(`a name in ${option}`, name),
    wellFormed(`each of ${option}`, value),
  ];
  return Object.fromEntries(entries.map(checked));
}

/** Returns a copy without repeats, so that the caller cannot change the list while a call waits for its turn. */
export function grantNames(grants: unknown): string[] {
  const names = grants === undefined ? [] : textList("grants", grants);
  refuseUnless(!names.includes(""), "each of grants must be a name, not empty");
  return [...new Set(names)];
}

/**
 * Refuses an empty name, which is probably an ID that went missing. On the wire it means no user, and so would free the
 * user from the quotas, or list everyone's sessions.
 */
export function userName(user: unknown): string {
  refuseUnless(user !== "", "user must not be empty");
  return user === undefined ? "" : wellFormed("user", user);
}

export function optionalCheckpoint(checkpoint: Checkpoint | undefined): Checkpoint | undefined {
  if (checkpoint === undefined) return undefined;
  const { sessionSha256, sequence, recordSha256 } = { ...checkpoint };
  const hasDigests = typeof sessionSha256 === "string" && typeof recordSha256 === "string";
  const hasSequence = Number.isSafeInteger(sequence) && sequence >= 0;
  refuseUnless(hasDigests && hasSequence, "checkpoint must have a record's sessionSha256, sequence and recordSha256");
  return { sessionSha256, sequence, recordSha256 };
}

export function optionalFlag(option: string, value: unknown): boolean {
  refuseUnless(value === undefined || typeof value === "boolean", `${option} must be true or false`);
  return value ?? false;
}

export function positiveInteger(option: string, value: number | undefined): number | undefined {
  refuseUnless(
    value === undefined || (Number.isInteger(value) && value > 0 && value < 2 ** 32),
    `${option} must be a whole number from 1 to ${2 ** 32 - 1}`,
  );
  return value;
}

export function optionalSignal(signal: AbortSignal | undefined): void {
  refuseUnless(signal === undefined || typeof signal?.addEventListener === "function", "signal must be an AbortSignal");
}

export function optionalFunction<F>(option: string, value: F | undefined): F | undefined {
  refuseUnless(value === undefined || typeof value === "function", `${option} must be a function`);
  return value;
}
