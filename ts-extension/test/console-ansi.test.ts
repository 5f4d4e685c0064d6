import { expect, test } from "vitest";
import { parseAnsi } from "../console/ansi.js";

/** Writes each span as `<classes>text`. A `^` in the output stands for the escape character. */
const shown = (output: string) =>
  parseAnsi(output.replaceAll("^", "\x1b"))
    .map(({ text, classes }) => `<${classes.replaceAll("ansi-", "")}>${text}`)
    .join("");

test.each([
  ["a^[1;31mb^[22mc^[39md", "<>a<bold red>b<red>c<>d"],
  ["^[92;104ma^[mb", "<green on-blue>a<>b"],
  ["^[38;5;196;4ma^[38;5;12;24mb", "<red underline>a<blue>b"],
  ["^[38;2;250;240;10ma^[48;2;0;200;210mb", "<yellow>a<yellow on-cyan>b"],
  ["^]8;;https://example.invalid^\\link^]8;;\x07^(B^[?25l", "<>link"],
  ["one\r\n10%\r^[K100%\r\n", "<>one\n100%\n"],
  ["cut ^[3", "<>cut "],
])("%j is shown as %j", (output, expected) => {
  expect(shown(output)).toBe(expected);
});

/** A linear congruential generator, so that a failure can be repeated. */
function seeded(seed: number) {
  let state = seed;
  return <T>(choices: readonly T[]): T => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)] as T;
  };
}

test("any input gives only known classes, and no escape character", () => {
  const pick = seeded(1);
  const pieces = [
    "\x1b",
    "\x1b[",
    "\x1b[",
    "m",
    "m",
    ";",
    "]",
    "\x07",
    "\r",
    "\n",
    "38",
    "48",
    "5",
    "2",
    "1",
    "999",
    ":",
    "é",
  ];
  const known = /^(ansi-(bold|dim|italic|underline|(on-)?(black|red|green|yellow|blue|magenta|cyan|white)) ?)*$/;
  const spans = Array.from({ length: 5000 }, () => Array.from({ length: 30 }, () => pick(pieces)).join("")).flatMap(
    parseAnsi,
  );
  expect(spans.filter(({ text, classes }) => text.includes("\x1b") || !known.test(classes))).toEqual([]);
  expect(spans.some(({ classes }) => classes !== "")).toBe(true);
});

test("whole escape sequences take no text with them", () => {
  const pick = seeded(2);
  const sequences = ["\x1b[0m", "\x1b[38;5;9m", "\x1b[2K", "\x1b]0;title\x07", "\x1b]0;title\x1b\\", "\x1b7"];
  for (let round = 0; round < 1000; round++) {
    const words = Array.from({ length: 10 }, () => pick(["m", "[1", "\n", "\\", "<b>", "é", ""]));
    const spans = parseAnsi(words.map((word) => word + pick(sequences)).join(""));
    expect(spans.map(({ text }) => text).join("")).toBe(words.join(""));
  }
});
