// What `process.exitCode` holds for this call. It stands apart so that `process` can load lazily.

module.exports = { exitCode: /** @type {number | undefined} */ (undefined) };
