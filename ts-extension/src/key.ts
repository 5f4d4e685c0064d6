import type { SessionKey } from "./types.js";
import { demand, wellFormed } from "./validate.js";

/**
 * A tuple is sent as a JSON array. A single string is sent as it is, so that other clients can rejoin it, unless it
 * could be taken for such an array.
 */
export function encodeKey(key: SessionKey): string {
  const parts = typeof key === "string" ? [key] : key;
  demand(Array.isArray(parts) && parts.length > 0, "key must be a string or a list of strings");
  for (const part of parts) {
    // An ID that went missing must not put its users into one session.
    demand(wellFormed("each part of key", part) !== "", "no part of key may be empty");
  }
  return parts.length === 1 && !parts[0].startsWith('["') ? parts[0] : JSON.stringify(parts);
}

/** The inverse of `encodeKey`. A key that it could not have made, as another client's may be, is given as it is. */
export function decodeKey(key: string): SessionKey {
  if (!key.startsWith('["')) return key;
  try {
    const parts: string[] = JSON.parse(key);
    return encodeKey(parts) === key ? parts : key;
  } catch {
    return key;
  }
}
