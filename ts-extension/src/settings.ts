import { NotDispatchedError } from "./errors.js";
import type { PlimsollOptions } from "./types.js";
import { refuseUnless } from "./validate.js";

const defaultUrl = "http://127.0.0.1:8750";

/** Where the daemon is and how to reach it, after defaults and checks. */
export interface Settings {
  url: URL;
  token(): string;
  fetch: PlimsollOptions["fetch"];
}

/** Fills in what the options leave out from the environment, if there is one. */
export function resolveSettings(options: PlimsollOptions): Settings {
  const env = (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env;

  const url = parseUrl(options.url ?? (env?.PLIMSOLL_URL || defaultUrl));
  const isPrivate = url.protocol === "https:" || isLoopback(url.hostname);
  refuseUnless(
    isPrivate || options.allowInsecureHttp === true,
    "plain HTTP beyond loopback exposes the token and lets receipts be forged; use https, or set allowInsecureHttp",
  );

  const source = options.token ?? env?.PLIMSOLL_TOKEN?.trim();
  const token = () => checkToken(typeof source === "function" ? source() : source);
  token(); // A missing or malformed token fails here, before anything is sent.

  if (!globalThis.crypto?.subtle) {
    throw new NotDispatchedError("environment", "receipts need WebCrypto, which a page has only on https or loopback");
  }
  return { url, token, fetch: options.fetch };
}

function checkToken(token: string | undefined): string {
  if (!token) throw new NotDispatchedError("permission", "there is no token; pass one, or set PLIMSOLL_TOKEN");
  // The error that fetch gives for a bad header would quote the token.
  refuseUnless(typeof token === "string" && /^[ -~]+$/.test(token), "the token must be printable ASCII");
  return token;
}

function parseUrl(text: string): URL {
  let url: URL | undefined;
  try {
    url = new URL(text);
  } catch {
    // Reported below, without the address that this error would quote.
  }
  refuseUnless(
    url?.protocol === "https:" || url?.protocol === "http:",
    "the daemon's URL must be an http or https URL",
  );
  refuseUnless(
    !url.username && !url.password && !url.search && !url.hash,
    "the daemon's URL must have no credentials, query or fragment",
  );
  return url;
}

/** The URL parser has already put every spelling of an IP address into one form. */
function isLoopback(hostname: string): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}
