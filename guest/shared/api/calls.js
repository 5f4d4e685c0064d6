// The calls that wait for the broker's answer.

const { Map, Promise } = require("./builtins.js");

/**
 * @typedef {string | Uint8Array} Content in an answer, a string exactly when the bytes are UTF-8
 * @typedef {{head: string, body: Content}} Message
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
  #send;
  #idle;

  /**
   * @param {(id: number, head: string, body: Content) => void} send
   * @param {() => void} [idle] called when the last call stops waiting
   */
  constructor(send, idle) {
    this.#send = send;
    this.#idle = idle;
  }

  get waiting() {
    return this.#waiting.size > 0;
  }

  /**
   * @param {Message} request
   * @param {Signal | null} [signal] ends the wait, but cannot take the request back
   * @returns {Promise<Message>}
   */
  exchange({ head, body }, signal) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.#lastId = (this.#lastId + 1) >>> 0;
      const id = this.#lastId;
      this.#send(id, head, body);
      if (!signal) return void this.#waiting.set(id, resolve);
      const abort = () => this.#take(id) && reject(signal.reason);
      signal.addEventListener("abort", abort);
      this.#waiting.set(id, (answer) => {
        signal.removeEventListener("abort", abort);
        resolve(answer);
      });
    });
  }

  /** @param {number} id */
  #take(id) {
    const resolve = this.#waiting.get(id);
    if (this.#waiting.delete(id) && this.#waiting.size === 0) this.#idle?.();
    return resolve;
  }

  /** @param {number} id @param {string} head @param {Content} body */
  deliver(id, head, body) {
    this.#take(id)?.({ head, body });
  }

  /** @param {string} head */
  answerAll(head) {
    this.#waiting.forEach((_, id) => void this.deliver(id, head, ""));
  }

  /** Leaves their promises pending for good. */
  drop() {
    this.#waiting.clear();
  }
}

module.exports = { Calls };
