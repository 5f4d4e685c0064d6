// Prints the demo's chat.

import type { Question, startChat } from "../test/support/chat.js";

export type Turn = Awaited<ReturnType<ReturnType<typeof startChat>["ask"]>>;

const margin = 12;

export const short = (sha256: string) => sha256.slice(0, 12);

export function heading(text: string): void {
  console.log(`\n${text}\n`);
}

export function say(who: string, text: string): void {
  console.log(`  ${who}`.padEnd(margin) + text.trimEnd().replaceAll("\n", `\n${" ".repeat(margin)}`));
}

export function showQuestion({ text, files = {}, code }: Question): void {
  say("user", text);
  for (const [name, content] of Object.entries(files)) say("attaches", `${name}\n${content}`);
  say("code", code);
}

export function showTurn(turn: Turn): Turn {
  const { output, error, answer } = turn;
  if (output) {
    const { value, outcome, isolation, sequence, recordSha256 } = output;
    say("result", `${value ?? outcome}  (isolation ${isolation}, receipt #${sequence} ${short(recordSha256)})`);
  }
  if (error) say("error", error);
  if (answer) say("analyst", answer);
  return turn;
}

/** Prints a statement if it holds, and throws if it does not. */
export function check(holds: unknown, text: string): asserts holds {
  if (!holds) throw new Error(`This claim is false: ${text}`);
  say("checked", text);
}
