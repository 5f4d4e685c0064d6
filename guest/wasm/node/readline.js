// node:readline, for reading a stream line by line. There is no terminal.

const builtins = require("../module-names.js");

const EventEmitter = /** @type {any} */ (require("./events.js"));

/** @typedef {{input: any, output?: any}} Options */

class Interface extends EventEmitter {
  closed = false;
  /** The start of a line whose end has not come. */
  #partial = "";
  /** Whether the last text ended in a carriage return, so that a line feed may belong to it. */
  #afterReturn = false;
  /** @type {((line: string) => void) | undefined} Takes the next line, in place of the listeners. */
  #answer;
  #stopListening;

  /** @param {Options} options */
  constructor({ input, output }) {
    super();
    this.input = input;
    this.output = output;
    const { StringDecoder } = builtins.string_decoder?.() ?? {};
    const decoder = new StringDecoder("utf8");
    const listeners = Object.entries({
      data: (/** @type {unknown} */ chunk) => this.#add(decoder.write(chunk)),
      end: () => this.#end(decoder.end()),
      error: (/** @type {unknown} */ error) => this.emit("error", error),
    });
    for (const [event, listener] of listeners) input.on(event, listener);
    this.#stopListening = () => {
      for (const [event, listener] of listeners) input.off(event, listener);
    };
    this.resume();
  }

  /** @param {string} text */
  #add(text) {
    if (text === "") return;
    const start = this.#afterReturn && text[0] === "\n" ? 1 : 0;
    this.#afterReturn = text.endsWith("\r");
    const lines = text.slice(start).split(/\r\n|\n|\r/);
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? "";
    for (const line of lines) this.#deliver(line);
  }

  /** @param {string} text */
  #end(text) {
    this.#add(text);
    if (this.#partial !== "") this.#deliver(this.#partial);
    this.close();
  }

  /** @param {string} line */
  #deliver(line) {
    const answer = this.#answer;
    this.#answer = undefined;
    if (answer) answer(line);
    else this.emit("line", line);
  }

  /**
   * @param {string} query
   * @param {(line: string) => void} [callback] without one, it returns a promise
   */
  question(query, callback) {
    this.output?.write(query);
    this.#answer = callback;
    if (callback) return undefined;
    return new Promise((resolve) => {
      this.#answer = resolve;
    });
  }

  pause() {
    this.input.pause();
    return this;
  }

  resume() {
    this.input.resume();
    return this;
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.#stopListening();
    this.pause();
    this.emit("close");
  }

  /** Yields the lines. The input waits while the loop is behind, so a large file is never held whole. */
  async *[Symbol.asyncIterator]() {
    /** @type {string[]} */
    let lines = [];
    /** @type {unknown} */
    let failure;
    let wake = () => {};
    this.on("line", (/** @type {string} */ line) => {
      if (lines.push(line) > 1) return;
      this.pause();
      wake();
    });
    this.on("close", () => wake());
    this.on("error", (/** @type {unknown} */ error) => {
      failure = error;
      wake();
    });
    while (lines.length > 0 || !this.closed) {
      if (lines.length === 0 && failure) throw failure;
      if (lines.length === 0) {
        await new Promise((resolve) => {
          wake = () => resolve(undefined);
          this.resume();
        });
      }
      const batch = lines;
      lines = [];
      for (const line of batch) yield line;
    }
  }
}

/** @type {(options: any, output?: unknown) => Interface} */
const createInterface = (options, output) => new Interface(options?.input ? options : { input: options, output });

module.exports = { Interface, createInterface, promises: { Interface, createInterface } };
