// Answers a trial's judge with the `control` function that a cell has defined.
// internal/trial/runner/controller.go describes the messages.

const { Buffer } = require("node:buffer");
const { readSync, writeSync } = require("node:fs");
const { inspect, types } = require("node:util");
const { describe } = require("./errors.js");

const { Float64Array } = globalThis;
const { isArray } = Array;

const JUDGE = 5;
const MAX_NUMBERS = 256;
const MAX_PROBLEM = 2000;

/**
 * @param {unknown} answer
 * @returns {ArrayLike<number> | undefined}
 */
function numbersOf(answer) {
  if (typeof answer === "number") return [answer];
  if (!(isArray(answer) || types.isTypedArray(answer)) || answer.length > MAX_NUMBERS) return undefined;
  const numbers = [...answer];
  return numbers.every((item) => typeof item === "number") ? numbers : undefined;
}

/**
 * Answers observations until the judge hangs up or the controller fails.
 * @param {string[]} names those of an observation's numbers
 * @returns {Promise<string>} the problem that ended the episode
 */
async function play(names) {
  const { control } = /** @type {{control?: unknown}} */ (globalThis);
  if (typeof control !== "function") return "it defines no function named control";
  const inbox = new Float64Array(names.length);
  const outbox = new Float64Array(1 + MAX_NUMBERS);
  writeSync(JUDGE, outbox, 0, 8); // Tick 0, with no action, says that the controller is ready.
  for (let tick = 1; readSync(JUDGE, inbox, 0, inbox.byteLength, null) > 0; tick++) {
    /** @type {Record<string, number | undefined>} */
    const observation = {};
    for (let i = 0; i < names.length; i++) observation[`${names[i]}`] = inbox[i];
    let answer = control(observation);
    if (typeof answer?.then === "function") answer = await answer;
    const numbers = numbersOf(answer);
    if (!numbers) return `it answered with ${inspect(answer)}, not a number or an array of numbers`;
    outbox[0] = tick;
    outbox.set(numbers, 1);
    writeSync(JUDGE, outbox, 0, 8 + 8 * numbers.length);
  }
  return "its line to the judge was closed";
}

/**
 * Plays one episode, and tells the judge what ended it.
 * @param {string[]} names those of an observation's numbers
 */
async function serve(names) {
  const problem = await play(names).catch((thrown) => {
    const { name, message } = describe(thrown);
    return `it threw ${name}: ${message}`;
  });
  const failureMark = Buffer.from(new Float64Array([-1]).buffer);
  writeSync(JUDGE, Buffer.concat([failureMark, Buffer.from(problem).subarray(0, MAX_PROBLEM)]));
}

module.exports = { serve };
