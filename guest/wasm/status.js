// The state of the current call that lazily loaded modules set, and main.js reads. It has a file of its own so
// that ending a call need not load those modules.

module.exports = {
  /** `process.exitCode`. */
  exitCode: /** @type {number | undefined} */ (undefined),
  /** The API calls that wait for an answer. It is undefined until a cell first uses `host` or `fetch`. */
  calls: /** @type {InstanceType<typeof import("../shared/api/calls.js").Calls> | undefined} */ (undefined),
  /** Gives an uncaught error to the listeners of `process`. Returns whether there was one. */
  offerUncaught: /** @type {((event: string, thrown: unknown) => boolean) | undefined} */ (undefined),
  /** What modules must undo after each cell, by their names. */
  cleanUps: /** @type {Record<string, () => void>} */ (/** @type {unknown} */ ({ __proto__: null })),
};
