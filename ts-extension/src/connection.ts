import { type CallOptions, type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { abortedBeforeSending, NotDispatchedError, refusalReasons } from "./errors.js";
import { NotDispatchedSchema, SandboxService } from "./gen/plimsoll/v1/service_pb.js";
import { hex } from "./record/digest.js";
import { Backoff, defaultReconnectMs, firstContactMs } from "./retry.js";
import type { Settings } from "./settings.js";
import { keepBomInProtobuf } from "./text.js";
import type { PlimsollOptions } from "./types.js";

export const protocol = 1;

type Rpc = Client<typeof SandboxService>;

export function newRequestId(): string {
  return hex(crypto.getRandomValues(new Uint8Array(16)));
}

/** Whether the error came in a Connect answer, rather than from the network or a gateway's own error page. */
export function statedByDaemon(error: unknown): error is ConnectError {
  return (
    error instanceof ConnectError &&
    /^application\/(json|connect\+proto)\b/.test(error.metadata.get("content-type") ?? "") &&
    !/^HTTP \d+$/.test(error.rawMessage)
  );
}

/** Tells the one answer that waiting will change from a full disk and the like, which have the same reason. */
function shuttingDown(error: ConnectError): boolean {
  return (
    [Code.Unavailable, Code.ResourceExhausted, Code.Internal].includes(error.code) &&
    error.rawMessage.includes("shutting down")
  );
}

/** Whether the daemon may be restarting. No wait mends a certificate, a redirect or a gateway's refusal. */
export function away(error: unknown): boolean {
  if (statedByDaemon(error)) return shuttingDown(error);
  return !/CERT|SIGNATURE|^HTTP (3|40[0135])/.test(failureCode(error) ?? "");
}

/** Like `away`, but only for a call that no daemon took on. */
export function undelivered(error: unknown): boolean {
  if (statedByDaemon(error)) return shuttingDown(error) && error.code !== Code.Internal;
  return failureCode(error) === "ECONNREFUSED";
}

export const never = () => false;

/** The way to one daemon: its headers, and the meaning of its errors. */
export class Connection {
  readonly rpc: Rpc;
  readonly onCall: PlimsollOptions["onCall"];
  readonly #settings: Settings;
  readonly #reconnectMs: number | undefined;
  readonly #traceparent: PlimsollOptions["traceparent"];
  #reached = false;

  constructor(settings: Settings, { reconnectMs, onCall, traceparent }: PlimsollOptions) {
    this.onCall = onCall;
    this.#traceparent = traceparent;
    this.#reconnectMs = reconnectMs;
    keepBomInProtobuf();
    this.#settings = settings;
    const { url, fetch } = settings;
    // connect-web asks fetch to fail on a redirect, so the token and the code go only to this URL.
    const transport = createConnectTransport({ baseUrl: url.origin + url.pathname, useBinaryFormat: true, fetch });
    this.rpc = createClient(SandboxService, transport);
  }

  headers(requestId: string): Record<string, string> {
    const parent = this.#traceparent?.() ?? "";
    // A bad one would make fetch throw, and so cost a call for the sake of its trace.
    const trace = /^[\da-f-]{55}$/.test(parent) ? { traceparent: parent } : undefined;
    return { Authorization: `Bearer ${this.#settings.token()}`, "Plimsoll-Request-Id": requestId, ...trace };
  }

  backoff(): Backoff {
    return new Backoff(this.#reconnectMs ?? (this.#reached ? defaultReconnectMs : firstContactMs));
  }

  /**
   * Makes a call that carries no code, so that however it fails, nothing ran. It is repeated after the errors that
   * `again` picks.
   */
  async ask<T>(
    send: (rpc: Rpc, options: CallOptions) => Promise<T>,
    signal?: AbortSignal,
    again: (error: unknown) => boolean = away,
  ) {
    const requestId = newRequestId();
    for (const backoff = this.backoff(); ; ) {
      const headers = this.headers(requestId);
      try {
        const answer = await send(this.rpc, { headers, signal });
        this.#reached = true;
        return { requestId, answer };
      } catch (error) {
        if (again(error) && (await backoff.wait(signal))) continue;
        if (signal?.aborted) throw abortedBeforeSending(signal);
        throw (
          this.refusal(error, requestId) ?? new NotDispatchedError("environment", this.explain(error), { cause: error })
        );
      }
    }
  }

  /** The daemon's word that this very request did not run, if the error has it. */
  refusal(error: unknown, requestId: string): NotDispatchedError | undefined {
    if (!statedByDaemon(error)) return undefined;
    const detail = error.findDetails(NotDispatchedSchema).find((each) => each.requestId === requestId);
    const reason = refusalReasons.find((known) => known === detail?.reason);
    return reason && new NotDispatchedError(reason, this.explain(error), { code: detail?.cause || undefined });
  }

  /** Puts a failure in words that are safe to show to a model. A network error's own text holds the address. */
  explain(error: unknown): string {
    if (statedByDaemon(error)) {
      const { token, url } = this.#settings;
      return (error.rawMessage || error.message).replaceAll(token(), "[token]").replaceAll(url.host, "[daemon]");
    }
    const code = failureCode(error);
    return `the connection to the daemon failed${code ? ` (${code})` : ""}`;
  }
}

/** Finds a code such as ECONNREFUSED or HTTP 502 among an error's first few causes. */
function failureCode(error: unknown): string | undefined {
  for (let depth = 0; depth < 5 && error instanceof Error; depth++, error = error.cause) {
    const code = error instanceof ConnectError ? error.rawMessage : (error as { code?: unknown }).code;
    if (typeof code === "string" && /^([A-Z_]+|HTTP \d+)$/.test(code)) return code;
  }
  return undefined;
}
