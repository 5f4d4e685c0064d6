import { type CallOptions, type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { abortableFetch } from "./abortable-fetch.js";
import { abortedBeforeSending, NotDispatchedError, refusalReasons } from "./errors.js";
import { PictureService } from "./gen/plimsoll/v1/picture_pb.js";
import { NotDispatchedSchema, SandboxService, UnansweredSchema } from "./gen/plimsoll/v1/service_pb.js";
import { UsageService } from "./gen/plimsoll/v1/usage_pb.js";
import { hex } from "./record/digest.js";
import { Backoff, defaultBusyWaitMs, defaultReconnectMs, firstContactMs, Patience } from "./retry.js";
import type { Settings } from "./settings.js";
import { keepBomInProtobuf } from "./text.js";
import type { PlimsollOptions } from "./types.js";

/** The version of the wire protocol, which every request names. */
export const protocol = 1;

type Rpc = Client<typeof SandboxService> & Client<typeof UsageService> & Client<typeof PictureService>;

export function newRequestId(): string {
  return hex(crypto.getRandomValues(new Uint8Array(16)));
}

/** Whether the error came in a Connect answer, rather than from the network or a gateway's own error page. */
export function isDaemonError(error: unknown): error is ConnectError {
  if (!(error instanceof ConnectError)) return false;
  const isConnectType = /^application\/(json|connect\+proto)\b/.test(error.metadata.get("content-type") ?? "");
  // connect-web makes up this message when the body is not a Connect error.
  const isBareStatus = /^HTTP \d+$/.test(error.rawMessage);
  return isConnectType && !isBareStatus;
}

function isShuttingDown(error: ConnectError): boolean {
  const details = [...error.findDetails(NotDispatchedSchema), ...error.findDetails(UnansweredSchema)];
  if (details.some(({ cause }) => cause === "shutting_down")) return true;
  // The first release's daemon gives no cause. An application that is upgraded before its daemon meets these messages.
  return (
    [Code.Unavailable, Code.ResourceExhausted, Code.Internal].includes(error.code) &&
    /(^|: |^the daemon is )shutting down$/.test(error.rawMessage)
  );
}

/** Whether waiting may help. It does not help with a bad certificate, a redirect or a gateway's refusal. */
export function mayBeRestarting(error: unknown): boolean {
  if (isDaemonError(error)) return isShuttingDown(error);
  return !/CERT|SIGNATURE|^HTTP (3|40[0135])/.test(failureCode(error) ?? "");
}

/**
 * Like `mayBeRestarting`, but true only if no daemon can have acted on the request. It is for calls that must not be
 * made twice.
 */
export function wasNotDelivered(error: unknown): boolean {
  if (isDaemonError(error)) return isShuttingDown(error) && error.code !== Code.Internal;
  return failureCode(error) === "ECONNREFUSED";
}

export const neverRetry = () => false;

/** Sends requests to one daemon, and interprets its errors. */
export class Connection {
  readonly rpc: Rpc;
  readonly onCall: PlimsollOptions["onCall"];
  readonly #settings: Settings;
  readonly #reconnectMs: number | undefined;
  readonly #busyWaitMs: number;
  readonly #traceparent: PlimsollOptions["traceparent"];
  #hasAnswered = false;

  constructor(settings: Settings, { reconnectMs, busyWaitMs, onCall, traceparent }: PlimsollOptions) {
    this.onCall = onCall;
    this.#traceparent = traceparent;
    this.#reconnectMs = reconnectMs;
    this.#busyWaitMs = reconnectMs === 0 ? 0 : (busyWaitMs ?? defaultBusyWaitMs);
    keepBomInProtobuf();
    this.#settings = settings;
    const { url } = settings;
    const fetch = abortableFetch(settings.fetch);
    // connect-web asks fetch to fail on a redirect, so the token and the code go only to this URL.
    const transport = createConnectTransport({ baseUrl: url.origin + url.pathname, useBinaryFormat: true, fetch });
    this.rpc = {
      ...createClient(SandboxService, transport),
      ...createClient(UsageService, transport),
      ...createClient(PictureService, transport),
    };
  }

  headers(requestId: string): Record<string, string> {
    const parent = this.#traceparent?.() ?? "";
    // A malformed traceparent is dropped. It would make fetch throw, and the call matters more than its trace.
    const trace = /^[\da-f-]{55}$/.test(parent) ? { traceparent: parent } : undefined;
    return { Authorization: `Bearer ${this.#settings.token()}`, "Plimsoll-Request-Id": requestId, ...trace };
  }

  backoff(): Backoff {
    return new Backoff(this.#reconnectMs ?? (this.#hasAnswered ? defaultReconnectMs : firstContactMs));
  }

  patience(): Patience {
    return new Patience(this.#busyWaitMs);
  }

  /**
   * Makes a call that carries no code, so that however it fails, nothing ran. It is sent again, with the same request
   * ID, while the daemon is busy, and after each error that `shouldRetry` accepts.
   */
  async sendWithoutCode<T>(
    send: (rpc: Rpc, options: CallOptions) => Promise<T>,
    signal?: AbortSignal,
    shouldRetry: (error: unknown) => boolean = mayBeRestarting,
  ) {
    const requestId = newRequestId();
    const backoff = this.backoff();
    const patience = this.patience();
    for (;;) {
      const headers = this.headers(requestId);
      try {
        const answer = await send(this.rpc, { headers, signal });
        this.#hasAnswered = true;
        return { requestId, answer };
      } catch (error) {
        const refusal = this.refusal(error, requestId);
        if (await patience.wait(refusal?.retryAfterMs, signal)) continue;
        if (shouldRetry(error) && (await backoff.wait(signal))) continue;
        if (signal?.aborted) throw abortedBeforeSending(signal);
        throw refusal ?? new NotDispatchedError("environment", this.explain(error), { cause: error });
      }
    }
  }

  /** Returns a refusal if the error holds the daemon's statement that the request with this ID did not run. */
  refusal(error: unknown, requestId: string): NotDispatchedError | undefined {
    if (!isDaemonError(error)) return undefined;
    const detail = error.findDetails(NotDispatchedSchema).find((each) => each.requestId === requestId);
    const reason = refusalReasons.find((known) => known === detail?.reason);
    if (!detail || !reason) return undefined;
    const refusal = new NotDispatchedError(reason, this.explain(error), { code: detail.cause || undefined });
    if (reason === "capacity" && detail.retryAfterMs > 0) refusal.retryAfterMs = detail.retryAfterMs;
    return refusal;
  }

  /** Puts a failure in words that are safe to show to a model. A network error's own text holds the address. */
  explain(error: unknown): string {
    if (isDaemonError(error)) {
      const { token, url } = this.#settings;
      return (error.rawMessage || error.message).replaceAll(token(), "[token]").replaceAll(url.host, "[daemon]");
    }
    const code = failureCode(error);
    return `the connection to the daemon failed${code ? ` (${code})` : ""}`;
  }
}

/** Finds a code such as ECONNREFUSED or HTTP 502 among an error's first few causes. */
function failureCode(error: unknown): string | undefined {
  for (let depth = 0; depth < 5 && error instanceof Error; depth++) {
    const code = error instanceof ConnectError ? error.rawMessage : (error as { code?: unknown }).code;
    if (typeof code === "string" && /^([A-Z_]+|HTTP \d+)$/.test(code)) return code;
    error = error.cause;
  }
  return undefined;
}
