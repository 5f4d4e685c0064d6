// Reads the link that `plimsoll console` prints. Its token is in the fragment, which a browser never sends to a server.

export interface Link {
  sessionId: string;
  token: string;
  /** Unix milliseconds. It is only displayed: the daemon decides when the token ends. */
  expiresMs: number | undefined;
}

const storageKey = "plimsoll-link";

/** Moves the link out of the address bar into this tab's storage, where a reload finds it. */
export function takeLink(): Link | undefined {
  let fragment = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  try {
    if (parse(fragment)) sessionStorage.setItem(storageKey, fragment);
    else if (!fragment) fragment = sessionStorage.getItem(storageKey) ?? "";
  } catch {
    // Where storage is blocked, the link lasts until the page is left.
  }
  return parse(fragment);
}

function parse(fragment: string): Link | undefined {
  const fields = new URLSearchParams(fragment);
  const sessionId = fields.get("session");
  const token = fields.get("token");
  // Only a session token has this prefix. Another may be a caller's own token, which must be neither kept nor sent.
  if (!sessionId || !token?.startsWith("plms_")) return undefined;
  return { sessionId, token, expiresMs: Number(fields.get("expires")) || undefined };
}
