// node:events.

const { coded } = require("../errors.js");
const { inspect } = require("../print/inspect.js");
const { needFunction } = require("./wrong-type.js");

/** @typedef {string | symbol} Name */
/** @typedef {((...args: any[]) => unknown) & {listener?: Listener}} Listener */

/**
 * This is a function and not a class, because older code calls it on its own `this`. The fields have Node's
 * names and shapes, because they show when an emitter is printed.
 * @this {any}
 * @param {{captureRejections?: boolean}} [options]
 */
function EventEmitter(options) {
  if (options?.captureRejections)
    throw new TypeError("captureRejections is not supported: catch errors in the listener");
  prepare(this);
}

/**
 * Gives an emitter its fields, unless it has them. A subclass may never have called the constructor.
 * @param {any} emitter
 */
function prepare(emitter) {
  if (!Object.hasOwn(emitter, "_events"))
    Object.assign(emitter, { _events: Object.create(null), _eventsCount: 0, _maxListeners: emitter._maxListeners });
}

/**
 * Returns an event's listeners. The list is never changed in place, so it is safe to walk while they run.
 * @param {any} emitter
 * @param {Name} name
 * @returns {Listener[]}
 */
function listenersOf(emitter, name) {
  const held = emitter._events?.[name] ?? [];
  return typeof held === "function" ? [held] : held;
}

/**
 * Replaces an event's listeners. As in Node, a single listener is stored without a list.
 * @param {any} emitter
 * @param {Name} name
 * @param {Listener[]} listeners
 */
function store(emitter, name, listeners) {
  prepare(emitter);
  emitter._eventsCount += Number(listeners.length > 0) - Number(name in emitter._events);
  if (listeners.length) emitter._events[name] = listeners.length === 1 ? listeners[0] : listeners;
  else delete emitter._events[name];
}

/**
 * Makes `on` or, if `first` is set, `prependListener`.
 * @param {boolean} first
 */
const adder = (first) =>
  /**
   * @this {any}
   * @param {Name} name
   * @param {Listener} listener
   */
  function (name, listener) {
    needFunction("listener", listener);
    if (this._events?.newListener) this.emit("newListener", name, listener.listener ?? listener);
    const others = listenersOf(this, name);
    store(this, name, first ? [listener].concat(others) : others.concat(listener));
    return this;
  };

/**
 * Wraps a listener so that it removes itself at its first call.
 * @param {any} emitter
 * @param {Name} name
 * @param {Listener} listener
 */
function oneTime(emitter, name, listener) {
  needFunction("listener", listener);
  let fired = false;
  /** @param {unknown[]} args */
  function wrapper(...args) {
    if (fired) return;
    fired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  }
  return Object.assign(wrapper, { listener });
}

/**
 * Makes a test for a stored listener that is `wanted`, or is the `oneTime` wrapper of it.
 * @param {Listener} wanted
 * @returns {(held: Listener) => boolean}
 */
const standsFor = (wanted) => (held) => held === wanted || held.listener === wanted;

/** @type {Record<string, (this: any, ...args: any[]) => unknown>} */
const methods = {
  on: adder(false),
  prependListener: adder(true),
  once(name, listener) {
    return this.on(name, oneTime(this, name, listener));
  },
  prependOnceListener(name, listener) {
    return this.prependListener(name, oneTime(this, name, listener));
  },
  off(name, listener) {
    needFunction("listener", listener);
    const listeners = listenersOf(this, name);
    const at = listeners.findLastIndex(standsFor(listener));
    if (at < 0) return this;
    store(this, name, listeners.toSpliced(at, 1));
    if (this._events.removeListener) this.emit("removeListener", name, listeners[at].listener ?? listener);
    return this;
  },
  removeAllListeners(...names) {
    // The listeners for "removeListener" go last, so that they hear of all the others.
    const all = () => [
      ...this.eventNames().filter((/** @type {Name} */ name) => name !== "removeListener"),
      "removeListener",
    ];
    for (const name of names.length ? [names[0]] : all()) {
      if (!this._events?.removeListener) store(this, name, []);
      for (const listener of listenersOf(this, name).toReversed()) this.removeListener(name, listener);
    }
    return this;
  },
  emit(name, ...args) {
    const listeners = listenersOf(this, name);
    if (name === "error") {
      if (this._events?.[EventEmitter.errorMonitor]) this.emit(EventEmitter.errorMonitor, ...args);
      if (!listeners.length) throw unhandled(args[0]);
    }
    for (const listener of listeners) listener.apply(this, args);
    return listeners.length > 0;
  },
  listeners(name) {
    return listenersOf(this, name).map((held) => held.listener ?? held);
  },
  rawListeners(name) {
    return [...listenersOf(this, name)];
  },
  listenerCount(name, listener) {
    const listeners = listenersOf(this, name);
    return (listener ? listeners.filter(standsFor(listener)) : listeners).length;
  },
  eventNames() {
    return Reflect.ownKeys(this._events ?? {});
  },
  setMaxListeners(count) {
    if (!(count >= 0))
      throw coded(
        RangeError,
        "ERR_OUT_OF_RANGE",
        `The value of "setMaxListeners" is out of range. It must be >= 0. Received ${inspect(count)}`,
      );
    this._maxListeners = count;
    return this;
  },
  getMaxListeners() {
    return this._maxListeners ?? EventEmitter.defaultMaxListeners;
  },
};
Object.assign(EventEmitter.prototype, methods, { addListener: methods.on, removeListener: methods.off });

/**
 * Returns what to throw for an "error" event that has no listener.
 * @param {unknown} context
 */
function unhandled(context) {
  if (context instanceof Error) return context;
  return Object.assign(coded(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${inspect(context)})`), { context });
}

/**
 * Listens to an emitter or an EventTarget until the returned function is called.
 * @param {any} source
 * @param {Name} name
 * @param {any} signal
 * @param {(args: unknown[]) => void} deliver
 * @param {(error: unknown) => void} fail called on an "error" event or an abort
 */
function subscribe(source, name, signal, deliver, fail) {
  const aborted = () =>
    Object.assign(coded(Error, "ABORT_ERR", "The operation was aborted"), { name: "AbortError", cause: signal.reason });
  if (signal?.aborted) throw aborted();
  const links = [[source, name, (/** @type {unknown[]} */ ...args) => deliver(args)]];
  if (source.on && name !== "error") links.push([source, "error", fail]);
  if (signal) links.push([signal, "abort", () => fail(aborted())]);
  for (const [from, event, listener] of links) {
    if (from.on) from.on(event, listener);
    else from.addEventListener(event, listener);
  }
  return () => {
    for (const [from, event, listener] of links) {
      if (from.on) from.removeListener(event, listener);
      else from.removeEventListener(event, listener);
    }
  };
}

/**
 * @param {unknown} source
 * @param {Name} name
 * @param {{signal?: unknown}} [options]
 */
EventEmitter.once = (source, name, options) =>
  new Promise((resolve, reject) => {
    /** @param {(value: unknown) => void} settle */
    const ending = (settle) => (/** @type {unknown} */ value) => {
      stop();
      settle(value);
    };
    const stop = subscribe(source, name, options?.signal, ending(resolve), ending(reject));
  });

/**
 * @param {unknown} source
 * @param {Name} name
 * @param {{signal?: unknown}} [options]
 */
EventEmitter.on = (source, name, options) => {
  /** @type {{args?: unknown[], error?: unknown}[]} */
  const queue = [];
  let wake = () => {};
  /** @param {(typeof queue)[0]} item */
  function add(item) {
    queue.push(item);
    wake();
  }
  const stop = subscribe(
    source,
    name,
    options?.signal,
    (args) => add({ args }),
    (error) => add({ error }),
  );
  return (async function* () {
    try {
      for (;;) {
        const item = queue.shift();
        if (item?.args) yield item.args;
        else if (item) throw item.error;
        else
          await new Promise((resolve) => {
            wake = () => resolve(undefined);
          });
      }
    } finally {
      stop();
    }
  })();
};

EventEmitter.EventEmitter = EventEmitter;
EventEmitter.defaultMaxListeners = 10;
EventEmitter.errorMonitor = Symbol("events.errorMonitor");

module.exports = EventEmitter;
