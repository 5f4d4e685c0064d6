// Matches the broker's answers to the API calls that wait for them. A message in either direction is a header,
// which is one line of JSON, and a body. internal/hostapi/apicall is the other end.

const { Map, Promise } = require("./builtins.js");

/**
 * @typedef {string | Uint8Array} Content in an answer, a string exactly when the bytes are UTF-8
 * @typedef {{header: string, body: Content}} Message
 * @typedef {object} Signal
 * @property {() => void} throwIfAborted
 * @property {unknown} reason
 * @property {(type: "abort", listener: () => void) => void} addEventListener
 * @property {(type: "abort", listener: () => void) => void} removeEventListener
 */

class Calls {
  /** @type {Map<number, (answer: Message) => void>} */
  #waiting = new Map();
  #lastId = 0;
  /** @type {Promise<unknown> | undefined} The last task that `inTurn` was given. */
  #lastTask;
  #send;
  #idle;
  #afterReading;

  /**
   * @param {(id: number, header: string, body: Content) => void} send
   * @param {() => void} [idle] called when the last call stops waiting
   * @param {(task: () => void) => void} [afterReading] runs a task once the answers that have come have been read
   */
  constructor(send, idle, afterReading = (task) => task()) {
    this.#send = send;
    this.#idle = idle;
    this.#afterReading = afterReading;
  }

  get waiting() {
    return this.#waiting.size > 0;
  }

  /**
   * Sends a request, and resolves to its answer.
   * @param {Message} request
   * @param {Signal | null} [signal] ends the wait, but cannot take the request back
   * @returns {Promise<Message>}
   */
  exchange({ header, body }, signal) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.#lastId = (this.#lastId + 1) >>> 0;
      const id = this.#lastId;
      this.#send(id, header, body);
      if (!signal) {
        this.#waiting.set(id, resolve);
        return;
      }
      // A timer that fell due during a pause must not hide the answer to a call that was approved and sent.
      const abort = () =>
        this.#afterReading(() => {
          if (this.#take(id)) reject(signal.reason);
        });
      signal.addEventListener("abort", abort);
      this.#waiting.set(id, (answer) => {
        signal.removeEventListener("abort", abort);
        resolve(answer);
      });
    });
  }

  /**
   * Runs a task after those that came before it. Moving one file at a time bounds the pieces in memory.
   * @template T
   * @param {() => Promise<T>} task
   */
  inTurn(task) {
    const done = this.#lastTask ? this.#lastTask.then(task, task) : task();
    this.#lastTask = done;
    return done;
  }

  /**
   * Stops waiting for a call. Returns the function that resolves it, or undefined if it was not waiting.
   * @param {number} id
   */
  #take(id) {
    const resolve = this.#waiting.get(id);
    const wasWaiting = this.#waiting.delete(id);
    if (wasWaiting && this.#waiting.size === 0) this.#idle?.();
    return resolve;
  }

  /**
   * Resolves a call with its answer. An answer that nothing waits for is ignored.
   * @param {number} id
   * @param {string} header
   * @param {Content} body
   */
  deliver(id, header, body) {
    this.#take(id)?.({ header, body });
  }

  /**
   * Gives every waiting call the same answer, with no body.
   * @param {string} header
   */
  answerAll(header) {
    this.#waiting.forEach((_, id) => void this.deliver(id, header, ""));
  }

  /** Forgets the waiting calls. Their promises stay pending for ever. */
  drop() {
    this.#waiting.clear();
    this.#lastTask = undefined;
  }
}

module.exports = { Calls };
