// Sizes, times and errors as the console words them.

import { type Language, PlimsollError } from "../src/index.js";

export const languageNames: Record<Language, string> = {
  javascript: "JavaScript",
  typescript: "TypeScript",
  python: "Python",
};

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  const [amount, unit] = bytes < 2 ** 20 ? [bytes / 1024, "KiB"] : [bytes / 2 ** 20, "MiB"];
  return `${Number(amount.toFixed(1))} ${unit}`;
}

export function duration(ms: number): string {
  if (ms < 1) return "<1 ms";
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** The message without "Nothing ran", for a request that carried no code. */
export const problemOf = (error: unknown) => (error instanceof PlimsollError ? error.problem : messageOf(error));
