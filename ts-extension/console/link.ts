// Reads the link that `plimsoll console` prints. Its token is in the fragment, which a browser never sends to a server.

import { load, store } from "./storage.js";

export interface Link {
  sessionId: string;
  token: string;
  /** Unix milliseconds. It is only displayed: the daemon decides when the token ends. */
  expiresMs: number | undefined;
  /** The session's key, with which `plimsoll console` makes another link. */
  key: string | undefined;
  fragment: string;
}

const storageKey = "plimsoll-link";
const defaultDaemon = "http://127.0.0.1:8750";

/** The daemon's URL. It is relative to the page's, so that it works behind a proxy that adds a path. */
export const daemonUrl = new URL("..", location.href).href.replace(/\/$/, "");

/** Takes the fragment out of the address bar. It is empty if there was none. */
export function takeFragment(): string {
  const fragment = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  return fragment;
}

export function parseLink(fragment: string): Link | undefined {
  const fields = new URLSearchParams(fragment);
  const sessionId = fields.get("session");
  const token = fields.get("token");
  // Only a session token has this prefix. Another may be a caller's own token, which must be neither kept nor sent.
  if (!sessionId || !token?.startsWith("plms_")) return undefined;
  const expiresMs = Number(fields.get("expires")) || undefined;
  return { sessionId, token, expiresMs, key: fields.get("key") || undefined, fragment };
}

/** Keeps a link for this tab, where a reload finds it. */
export function keepLink({ fragment }: Link): void {
  store("sessionStorage", storageKey, fragment);
}

export function keptLink(): Link | undefined {
  const fragment = load("sessionStorage", storageKey);
  return typeof fragment === "string" ? parseLink(fragment) : undefined;
}

/** The command that prints another link to a session. */
export function linkCommand(key: string | undefined): string {
  const command = `plimsoll console --session ${shellWord(key) ?? "KEY"}`;
  return daemonUrl === defaultDaemon ? command : `${command} --url ${shellWord(daemonUrl) ?? "URL"}`;
}

/**
 * Quotes text for a shell. Anyone can write a link, and the user will paste this into a terminal. So it gives undefined
 * for text with an invisible character, or with a backslash, which some shells obey even within single quotes.
 */
function shellWord(text: string | undefined): string | undefined {
  if (text === undefined || /[\p{C}\\]/u.test(text)) return undefined;
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}
