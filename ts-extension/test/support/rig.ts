import { afterAll, afterEach, beforeAll, beforeEach } from "vitest";
import { Plimsoll } from "../../src/index.js";
import { type Daemon, startDaemon } from "./daemon.js";
import { startProxy, type TestProxy } from "./proxy.js";

export interface Rig {
  daemon: Daemon;
  proxy: TestProxy;
  /** A client that goes through the proxy. */
  client: Plimsoll;
  /** A client that does not. */
  direct: Plimsoll;
  /** The RPCs that the proxy has seen. */
  methods(): string[];
}

/** Gives a test file one real daemon, and each of its tests a new proxy in front of it. */
export function useRig(settings?: () => Record<string, string>): Rig {
  const rig = { methods: () => rig.proxy.calls.map((call) => call.method) } as Rig;
  beforeAll(async () => {
    rig.daemon = await startDaemon(settings?.());
  });
  beforeEach(async () => {
    const { url, token } = rig.daemon;
    rig.proxy = await startProxy(url);
    rig.client = new Plimsoll({ url: rig.proxy.url, token, reconnectMs: 2000 });
    rig.direct = new Plimsoll({ url, token });
  });
  afterEach(() => rig.proxy?.stop());
  afterAll(() => rig.daemon?.stop());
  return rig;
}

/** The error that a call must fail with. */
export function failure(call: Promise<unknown>): Promise<Error> {
  return call.then(
    (value) => Promise.reject(new Error(`expected a failure, got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

export const refused = (reason: string) => ({ name: "NotDispatchedError", nothingRan: true, reason });
export const unverified = (check: string) => ({ name: "VerificationError", nothingRan: false, check });
export const mayHaveRun = { name: "MayHaveRunError", nothingRan: false };

/** Whether an early abort stopped its call. The daemon refuses a call that is interrupted before it has started. */
export function wasStopped(call: unknown): Promise<boolean> {
  return (call as Promise<{ outcome: string }>).then(
    ({ outcome }) => outcome === "interrupted",
    (error) => error.nothingRan === true,
  );
}

export function deferred() {
  let resolve = () => {};
  const promise = new Promise<void>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}

/** A cell that counts how often it has run. */
export const counter = "globalThis.runs = (globalThis.runs ?? 0) + 1";

export const endless = "console.log('started'); for (;;) {}";

/** A PNG, in base64. */
export const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
