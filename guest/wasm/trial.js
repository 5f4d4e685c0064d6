// Puts a trial's observations to the controller. The judge is in the host, and trusts none of this.

const host = require("./host.js");
const { inspect } = require("./print/inspect.js");
const { isArray, typedName, Bytes } = require("./primordials.js");

const global = /** @type {Record<string, unknown>} */ (globalThis);
const Numbers = Float64Array;

/**
 * Returns only once the episode is over.
 * @param {string[]} names those of an observation
 * @param {number} actions
 */
module.exports = async (names, actions) => {
  const action = new Numbers(actions);
  const bytes = new Bytes(action.buffer);
  const wanted = actions === 1 ? "a number" : `an array of ${actions} numbers`;
  const { control } = global;
  if (typeof control !== "function") return host.fault("it defines no function named control");

  for (let seen = host.observe(); seen; seen = host.observe()) {
    const values = new Numbers(seen.buffer);
    /** @type {Record<string, number | undefined>} */
    const observation = {};
    for (let i = 0; i < names.length; i++) observation[/** @type {string} */ (names[i])] = values[i];

    const answer = await control(observation);
    const list = isArray(answer) || typedName(answer) ? answer : [answer];
    for (let i = 0; i < actions; i++) {
      const value = list[i];
      if (list.length !== actions || typeof value !== "number") {
        return host.fault(`it answered with ${inspect(answer)}, not ${wanted}`);
      }
      action[i] = value;
    }
    host.act(bytes);
  }
};
