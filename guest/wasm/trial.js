// Gives a trial's observations to the controller, and its answers to the host. The judge is in the host, and
// trusts nothing that this file does.

const host = require("./host.js");
const { inspect } = require("./print/inspect.js");
const { isArray, typedName, Bytes } = require("./primordials.js");

const global = /** @type {Record<string, unknown>} */ (globalThis);
const Numbers = Float64Array;

/**
 * Plays one episode, and returns only once it is over.
 * @param {string[]} names the names of an observation's values
 * @param {number} actions how many numbers an answer must have
 */
module.exports = async (names, actions) => {
  const action = new Numbers(actions);
  const actionBytes = new Bytes(action.buffer);
  const values = new Numbers(names.length);
  const observationBytes = new Bytes(values.buffer);
  const wanted = actions === 1 ? "a number" : `an array of ${actions} numbers`;
  const { control } = global;
  if (typeof control !== "function") return host.fault("it defines no function named control");

  while (host.observe(observationBytes)) {
    /** @type {Record<string, number | undefined>} */
    const observation = {};
    for (let i = 0; i < names.length; i++) observation[/** @type {string} */ (names[i])] = values[i];

    let answer = control(observation);
    if (typeof answer?.then === "function") answer = await answer;
    const isList = typeof answer !== "number" && (isArray(answer) || typedName(answer));
    const list = isList ? answer : [answer];
    for (let i = 0; i < list.length; i++) {
      const value = list[i];
      if (typeof value !== "number") return host.fault(`it answered with ${inspect(answer)}, not ${wanted}`);
      action[i] = value;
    }
    if (list.length !== actions) return host.fault(`it answered with ${list.length} numbers, not ${actions}`);
    host.act(actionBytes);
  }
};
