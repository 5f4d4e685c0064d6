import type { SessionKey } from "./types.js";
import { refuseUnless, wellFormed } from "./validate.js";

/**
 * Encodes a key for the wire. A tuple is sent as a JSON array. A single string is sent as it is, so that other clients
 * can rejoin its session, unless it could be mistaken for such an array.
 */
export function encodeKey(key: SessionKey): string {
  const parts = typeof key === "string" ? [key] : key;
  refuseUnless(Array.isArray(parts) && parts.length > 0, "key must be a string or a list of strings");
  for (const part of parts) {
    // An empty part is probably an ID that went missing, and would put many users into one session.
    refuseUnless(wellFormed("each part of key", part) !== "", "no part of key may be empty");
  }
  const isPlain = parts.length === 1 && !parts[0].startsWith('["');
  return isPlain ? parts[0] : JSON.stringify(parts);
}

/**
 * The inverse of `encodeKey`. Another client may have made a key that `encodeKey` could not, which is returned as it
 * is.
 */
export function decodeKey(key: string): SessionKey {
  if (!key.startsWith('["')) return key;
  try {
    const parts: string[] = JSON.parse(key);
    return encodeKey(parts) === key ? parts : key;
  } catch {
    return key;
  }
}
