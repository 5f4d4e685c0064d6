// Events and abort signals. As in Node, targets form no tree, so nothing bubbles.

const { coded } = require("../errors.js");
const { brand, domException, integer, required, wrongType } = require("./common.js");

/**
 * Returns the private part of an event that dispatching changes. Event's static block sets this function,
 * so that EventTarget can reach that part and a cell cannot.
 * @typedef {{target: EventTarget | null, active: boolean, stopped: boolean, trusted: boolean}} Dispatch
 * @type {(event: Event) => Dispatch}
 */
let dispatchOf;

class Event {
  #type;
  #init;
  #prevented = false;
  #cancelBubble = false;
  #timeStamp = /** @type {any} */ (globalThis).performance.now();
  /** @type {Dispatch} */
  #dispatch = { target: null, active: false, stopped: false, trusted: false };

  static NONE = 0;
  static CAPTURING_PHASE = 1;
  static AT_TARGET = 2;
  static BUBBLING_PHASE = 3;
  static {
    dispatchOf = (event) => event.#dispatch;
  }

  /** @param {any[]} args */
  constructor(...args) {
    required(args, "type");
    this.#type = `${args[0]}`;
    const { bubbles, cancelable, composed } = args[1] ?? {};
    this.#init = { bubbles: !!bubbles, cancelable: !!cancelable, composed: !!composed };
  }

  get type() {
    return this.#type;
  }
  get bubbles() {
    return this.#init.bubbles;
  }
  get cancelable() {
    return this.#init.cancelable;
  }
  get composed() {
    return this.#init.composed;
  }
  get defaultPrevented() {
    return this.#prevented;
  }
  get cancelBubble() {
    return this.#cancelBubble;
  }
  get timeStamp() {
    return this.#timeStamp;
  }
  get isTrusted() {
    return this.#dispatch.trusted;
  }
  get target() {
    return this.#dispatch.target;
  }
  get currentTarget() {
    return this.#dispatch.active ? this.target : null;
  }
  get eventPhase() {
    return this.#dispatch.active ? Event.AT_TARGET : Event.NONE;
  }
  composedPath() {
    return this.#dispatch.active ? [this.target] : [];
  }
  preventDefault() {
    this.#prevented = this.cancelable;
  }
  stopPropagation() {
    this.#cancelBubble = true;
  }
  stopImmediatePropagation() {
    this.#dispatch.stopped = true;
    this.#cancelBubble = true;
  }
}

class CustomEvent extends Event {
  #detail;

  /** @param {any[]} args */
  constructor(...args) {
    super(...args);
    this.#detail = args[1]?.detail ?? null;
  }

  get detail() {
    return this.#detail;
  }
}

/** @param {any} options */
const captures = (options) => options === true || !!options?.capture;

class EventTarget {
  /** @type {Map<string, Set<{callback: any, capture: boolean, once: boolean}>>} */
  #listeners = new Map();

  /**
   * @param {string} type
   * @param {unknown} callback
   * @param {unknown} options
   */
  #find(type, callback, options) {
    const listeners = this.#listeners.get(`${type}`)?.values();
    return listeners?.find((listener) => listener.callback === callback && listener.capture === captures(options));
  }

  /**
   * @param {string} type
   * @param {unknown} callback
   * @param {any} [options]
   */
  addEventListener(type, callback, options) {
    if (callback == null) return;
    if (Object(callback) !== callback) throw wrongType("listener", "an instance of EventListener", callback);
    if (options?.signal?.aborted || this.#find(type, callback, options)) return;
    const listeners = this.#listeners.get(`${type}`) ?? new Set();
    const listener = { callback, capture: captures(options), once: !!options?.once };
    listeners.add(listener);
    this.#listeners.set(`${type}`, listeners);
    options?.signal?.addEventListener("abort", () => listeners.delete(listener));
  }

  /**
   * @param {string} type
   * @param {unknown} callback
   * @param {unknown} [options]
   */
  removeEventListener(type, callback, options) {
    const listener = this.#find(type, callback, options);
    if (listener) this.#listeners.get(`${type}`)?.delete(listener);
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    if (!(event instanceof Event)) throw wrongType("event", "an instance of Event", event);
    const dispatch = dispatchOf(event);
    if (dispatch.active)
      throw coded(Error, "ERR_EVENT_RECURSION", `The event "${event.type}" is already being dispatched`);
    Object.assign(dispatch, { target: this, active: true });
    const listeners = this.#listeners.get(event.type) ?? new Set();
    // The loop is over a copy, so that a listener which is added meanwhile waits for the next event.
    for (const listener of [...listeners]) {
      if (dispatch.stopped || !listeners.has(listener)) continue;
      if (listener.once) listeners.delete(listener);
      try {
        if (typeof listener.callback === "function") listener.callback.call(this, event);
        else listener.callback.handleEvent?.(event);
      } catch (error) {
        // The other listeners still run, and then the error is uncaught.
        require("../node/timers.js").setImmediate(() => {
          throw error;
        });
      }
    }
    dispatch.active = false;
    return !event.defaultPrevented;
  }
}

/** The key to AbortSignal's constructor, which a cell may not call. */
const INTERNAL = Symbol();
/**
 * Aborts a signal and those that follow it. AbortSignal's static block sets this function.
 * @type {(signal: AbortSignal, reason: unknown) => void}
 */
let abort;

class AbortSignal extends EventTarget {
  /**
   * Undefined until the signal is aborted.
   * @type {unknown}
   */
  #reason;
  /**
   * The signals that AbortSignal.any made from this one.
   * @type {AbortSignal[]}
   */
  #followers = [];
  /** @type {any} */
  #onabort;

  static {
    abort = (signal, reason = domException("This operation was aborted", "AbortError")) => {
      // Every follower is marked before any listener runs.
      const reached = new Set(signal.aborted ? [] : [signal]);
      for (const each of reached) {
        each.#reason = reason;
        for (const follower of each.#followers.splice(0)) {
          if (!follower.aborted) reached.add(follower);
        }
      }
      for (const each of reached) {
        const event = new Event("abort");
        dispatchOf(event).trusted = true;
        each.dispatchEvent(event);
      }
    };
  }

  /** @param {symbol} [key] */
  constructor(key) {
    if (key !== INTERNAL) throw coded(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
    super();
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const signal = new AbortSignal(INTERNAL);
    abort(signal, reason);
    return signal;
  }

  /** @param {number} delay */
  static timeout(delay) {
    const signal = new AbortSignal(INTERNAL);
    const expire = () => abort(signal, domException("The operation was aborted due to timeout", "TimeoutError"));
    require("../node/timers.js")
      .setTimeout(expire, integer("delay", delay, 0, 2 ** 32 - 1))
      .unref();
    return signal;
  }

  /** @param {Iterable<AbortSignal>} signals */
  static any(signals) {
    const sources = signals?.[Symbol.iterator] && [...signals];
    if (!sources?.every((source) => source instanceof AbortSignal))
      throw wrongType("signals", "a list of AbortSignals", signals);
    const signal = new AbortSignal(INTERNAL);
    signal.#reason = sources.find((source) => source.aborted)?.reason;
    if (signal.aborted) return signal;
    for (const source of sources) source.#followers.push(signal);
    return signal;
  }

  get aborted() {
    return this.#reason !== undefined;
  }
  get reason() {
    return this.#reason;
  }
  get onabort() {
    return this.#onabort ?? null;
  }
  set onabort(handler) {
    if (this.#onabort === undefined)
      this.addEventListener("abort", (/** @type {Event} */ event) => this.#onabort?.(event));
    this.#onabort = typeof handler === "function" ? handler : null;
  }

  throwIfAborted() {
    if (this.aborted) throw this.#reason;
  }
}

class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal() {
    return this.#signal;
  }

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.#signal, reason);
  }
}

const SHOWN = ["type", "defaultPrevented", "cancelable", "timeStamp"];
brand(Event, SHOWN);
brand(CustomEvent, SHOWN);
brand(EventTarget, []);
brand(AbortSignal, ["aborted"]);
brand(AbortController, ["signal"]);

module.exports = { Event, CustomEvent, EventTarget, AbortController, AbortSignal };
