// What modules that load lazily hold for this call. It stands apart so that ending a call loads none of them.

module.exports = {
  /** `process.exitCode`. */
  exitCode: /** @type {number | undefined} */ (undefined),
  calls: /** @type {InstanceType<typeof import("../shared/api/calls.js").Calls> | undefined} */ (undefined),
};
