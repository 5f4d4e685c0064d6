// The guest's half of the event loop: the timers and immediates that wait for a later turn. The host calls
// `step` for each one, and runs promise jobs in between (see providers/wasm/cellrun.go).
//
// Cancelling a task leaves its entry in the queue. An entry whose task no longer points to it is skipped.

const host = require("./host.js");

/**
 * @typedef {object} Task
 * @property {() => void} run
 * @property {boolean} holds whether the call stays open for it
 * @property {Entry | undefined} entry its place in a queue, while it is scheduled
 *
 * @typedef {object} Entry
 * @property {Task} task
 * @property {number} order the time on `orderClock` by which timers are sorted
 * @property {number} id rises with each entry, and breaks ties
 * @property {number} due the real time before which a timer must not fire
 */

// The engine is far slower than V8, and that must not change which of two timers fires first. So
// timers are sorted by a clock that ignores up to SLACK ms of running time. Even so, none fires early.
const SLACK = 20;

/**
 * Returns an empty queue. It is not an array, because a cell may have changed Array.prototype.
 * @returns {Record<number, Entry>}
 */
const queue = () => /** @type {any} */ ({ __proto__: null });

/** The timers, as a binary min-heap. */
let heap = queue();
let timerCount = 0;

/** The immediates, in order, at the indices from nextImmediate up to immediatesEnd. */
let immediates = queue();
let nextImmediate = 0;
let immediatesEnd = 0;
/** The immediates before this index run ahead of any timer. */
let batchEnd = 0;

/** How many scheduled tasks keep the call open. */
let holding = 0;
let orderClock = 0;
let lastId = 0;
/** An entry with an ID up to this one belongs to an earlier call. */
let lastIdBeforeCall = 0;

const at = (/** @type {number} */ i) => /** @type {Entry} */ (heap[i]);
const before = (/** @type {Entry} */ a, /** @type {Entry} */ b) => (a.order - b.order || a.id - b.id) < 0;
/** Reports whether a task is scheduled in this call. A cell may still hold a timer from an earlier one. */
const live = (/** @type {Task} */ task) => task.entry !== undefined && task.entry.id > lastIdBeforeCall;

/**
 * Schedules a task, in place of any time that it was scheduled for before.
 * @param {Task} task
 * @param {number} [delay] in milliseconds; without one, the task is an immediate
 */
function schedule(task, delay) {
  cancel(task);
  const entry = { task, order: 0, id: ++lastId, due: 0 };
  task.entry = entry;
  if (task.holds) holding++;
  if (delay === undefined) {
    immediates[immediatesEnd] = entry;
    immediatesEnd++;
    return;
  }
  const now = host.now();
  if (orderClock < now - SLACK) orderClock = timerCount === 0 ? now : now - SLACK;
  entry.order = orderClock + delay;
  entry.due = now + delay;

  // Sift the entry up from the end of the heap.
  let i = timerCount;
  timerCount++;
  while (i > 0) {
    const parent = (i - 1) >> 1;
    if (!before(entry, at(parent))) break;
    heap[i] = at(parent);
    i = parent;
  }
  heap[i] = entry;
}

/** Removes the earliest timer, by sifting the last one down from the top of the heap. */
function dropTop() {
  timerCount--;
  const last = at(timerCount);
  let i = 0;
  for (let child = 1; child < timerCount; child = 2 * i + 1) {
    if (child + 1 < timerCount && before(at(child + 1), at(child))) child++;
    if (!before(at(child), last)) break;
    heap[i] = at(child);
    i = child;
  }
  heap[i] = last;
  delete heap[timerCount];
}

/** @param {Task} task */
function cancel(task) {
  if (live(task) && task.holds) holding--;
  task.entry = undefined;
}

/**
 * Sets whether a task keeps the call open, as a timer's `ref` and `unref` do.
 * @param {Task} task
 * @param {boolean} holds
 */
function hold(task, holds) {
  if (live(task) && task.holds !== holds) holding += holds ? 1 : -1;
  task.holds = holds;
}

/**
 * Runs an entry's task, unless it was cancelled or rescheduled. Returns 0, which is what `step` then returns.
 * @param {Entry} entry
 */
function run(entry) {
  if (entry.task.entry === entry) {
    cancel(entry.task);
    entry.task.run();
  }
  return 0;
}

/**
 * Runs one task and returns 0, or returns the milliseconds until one is due, or -1 if nothing holds the call.
 * @param {boolean} held whether something other than a task holds it
 */
function step(held) {
  if (holding === 0 && !held) return -1;
  if (nextImmediate === batchEnd) {
    // The batch of immediates is over, so a timer that is due comes next. Cancelled timers are dropped first.
    while (timerCount > 0 && at(0).task.entry !== at(0)) dropTop();
    const top = timerCount > 0 ? at(0) : undefined;
    const wait = top ? top.due - host.now() : Infinity;
    if (top && wait <= 0) {
      dropTop();
      if (orderClock < top.order) orderClock = top.order;
      run(top);
      batchEnd = immediatesEnd;
      return 0;
    }
    if (nextImmediate === immediatesEnd) return wait;
    batchEnd = immediatesEnd;
  }
  const entry = /** @type {Entry} */ (immediates[nextImmediate]);
  delete immediates[nextImmediate];
  nextImmediate++;
  return run(entry);
}

/** Forgets every task: nothing outlives its call. */
function reset() {
  if (lastId === lastIdBeforeCall) return;
  heap = queue();
  immediates = queue();
  timerCount = 0;
  nextImmediate = 0;
  immediatesEnd = 0;
  batchEnd = 0;
  holding = 0;
  orderClock = 0;
  lastIdBeforeCall = lastId;
}

module.exports = { schedule, cancel, hold, step, reset };
