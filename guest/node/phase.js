// The layout of the memory that the main thread shares with the watcher.

module.exports = {
  /** The index of one of the phases below. */
  PHASE: 0,
  /** The index of a count of the watcher's requests to stop that the main thread has acknowledged. */
  ACKS: 1,
  /** The index of a flag that is set while a termination may be on its way. */
  TERMINATING: 2,
  /** The index of the low byte of the running job's ID, which is what an interrupt names. */
  JOB: 3,

  /** No cell is running, and an interrupt is ignored. */
  IDLE: 0,
  /** A cell is running, and may be interrupted. */
  RUNNING: 1,
  /** The watcher is stopping the cell. */
  INTERRUPTED: 2,
  /** The cell has stopped, but a termination may still be on its way. The watcher moves on to IDLE. */
  DRAINED: 3,
};
