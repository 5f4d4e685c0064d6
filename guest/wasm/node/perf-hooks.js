// node:perf_hooks, and the `performance` global.

const host = require("../host.js");

// These two follow the real clock. A deterministic cell has its own clock, and leaves them alone.
/** @type {number | undefined} */
let realOrigin;
let latest = 0;

/** @typedef {{name: string, entryType: string, startTime: number, duration: number}} Entry */
/** @type {Entry[]} */
let entries = [];

/** @param {Entry} entry */
function keep(entry) {
  entries.push(entry);
  return entry;
}

/** @param {string | number} mark */
function timeOf(mark) {
  if (typeof mark === "number") return mark;
  const found = entries.findLast((entry) => entry.entryType === "mark" && entry.name === mark);
  if (!found) throw new SyntaxError(`The "${mark}" performance mark has not been set`);
  return found.startTime;
}

const clear = (/** @type {string} */ type) => (/** @type {string | undefined} */ name) => {
  entries = entries.filter((entry) => entry.entryType !== type || (name !== undefined && entry.name !== name));
};

const performance = {
  get timeOrigin() {
    const fixed = host.fixedClock();
    if (fixed >= 0) return fixed;
    realOrigin ??= host.now();
    return realOrigin;
  },
  /**
   * This reads the wall clock, but never goes back. A monotonic clock would not do, because a session may wake
   * in another process.
   */
  now() {
    // The origin is read first, because the first read sets it.
    const origin = performance.timeOrigin;
    const elapsed = host.now() - origin;
    if (host.fixedClock() >= 0) return elapsed;
    latest = Math.max(latest, elapsed);
    return latest;
  },
  mark: (/** @type {string} */ name) => keep({ name, entryType: "mark", startTime: performance.now(), duration: 0 }),
  /**
   * @param {string} name
   * @param {string | number | {start?: string | number, end?: string | number}} [from]
   * @param {string | number} [to]
   */
  measure(name, from, to) {
    const { start = 0, end = performance.now() } = typeof from === "object" ? from : { start: from, end: to };
    return keep({ name, entryType: "measure", startTime: timeOf(start), duration: timeOf(end) - timeOf(start) });
  },
  getEntries: () => [...entries],
  getEntriesByName: (/** @type {string} */ name) => entries.filter((entry) => entry.name === name),
  getEntriesByType: (/** @type {string} */ type) => entries.filter((entry) => entry.entryType === type),
  clearMarks: clear("mark"),
  clearMeasures: clear("measure"),
};

module.exports = { performance };
