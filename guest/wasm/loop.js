// The tasks that wait for a later turn of the event loop. The host runs promise jobs between them.

const host = require("./host.js");

/**
 * @typedef {object} Task
 * @property {() => void} run
 * @property {boolean} holds whether the call stays open for it
 * @property {Entry | undefined} entry its place in a queue, while it is scheduled
 *
 * @typedef {{task: Task, order: number, id: number, due: number}} Entry
 */

// The engine is far slower than V8. So that this does not change which of two timers fires
// first, they are ordered as if up to SLACK ms of running had taken no time. None fires early.
const SLACK = 20;

/** @returns {Record<number, Entry>} */
const queue = () => /** @type {any} */ ({ __proto__: null });

let heap = queue();
let timers = 0;
let immediates = queue();
let first = 0;
let end = 0;
/** The immediates before this one run ahead of any timer. */
let batchEnd = 0;
let holding = 0;
let ids = 0;
let clock = 0;
let call = 0;

const at = (/** @type {number} */ i) => /** @type {Entry} */ (heap[i]);
const before = (/** @type {Entry} */ a, /** @type {Entry} */ b) => (a.order - b.order || a.id - b.id) < 0;
const live = (/** @type {Task} */ task) => task.entry !== undefined && task.entry.id > call;

/**
 * @param {Task} task
 * @param {number} [delay] in milliseconds; without one, the task is an immediate
 */
function schedule(task, delay) {
  cancel(task);
  const entry = { task, order: 0, id: ++ids, due: 0 };
  task.entry = entry;
  if (task.holds) holding++;
  if (delay === undefined) {
    immediates[end++] = entry;
    return;
  }
  const now = host.now();
  if (clock < now - SLACK) clock = timers === 0 ? now : now - SLACK;
  entry.order = clock + delay;
  entry.due = now + delay;
  let i = timers++;
  for (; i > 0 && before(entry, at((i - 1) >> 1)); i = (i - 1) >> 1) heap[i] = at((i - 1) >> 1);
  heap[i] = entry;
}

function dropTop() {
  const last = at(--timers);
  let i = 0;
  for (let child = 1; child < timers; i = child, child = 2 * i + 1) {
    if (child + 1 < timers && before(at(child + 1), at(child))) child++;
    if (!before(at(child), last)) break;
    heap[i] = at(child);
  }
  heap[i] = last;
  delete heap[timers];
}

/** @param {Task} task */
function cancel(task) {
  if (live(task) && task.holds) holding--;
  task.entry = undefined;
}

/**
 * @param {Task} task
 * @param {boolean} holds
 */
function hold(task, holds) {
  if (live(task) && task.holds !== holds) holding += holds ? 1 : -1;
  task.holds = holds;
}

/** @param {Entry} entry */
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
  if (first === batchEnd) {
    while (timers > 0 && at(0).task.entry !== at(0)) dropTop();
    const top = timers > 0 ? at(0) : undefined;
    const wait = top ? top.due - host.now() : Infinity;
    if (top && wait <= 0) {
      dropTop();
      if (clock < top.order) clock = top.order;
      run(top);
      batchEnd = end;
      return 0;
    }
    if (first === end) return wait;
    batchEnd = end;
  }
  const entry = /** @type {Entry} */ (immediates[first]);
  delete immediates[first++];
  return run(entry);
}

/** Forgets every task: nothing outlives its call. */
function reset() {
  if (ids === call) return;
  heap = queue();
  immediates = queue();
  timers = first = end = batchEnd = holding = clock = 0;
  call = ids;
}

module.exports = { schedule, cancel, hold, step, reset };
