// Your server and the agent both use this file. The browser can write clientData and a session's metadata, so the
// agent believes only what the server has signed.

import { createHmac, timingSafeEqual } from "node:crypto";

export interface ChatIdentity {
  userId: string;
  signature: string;
}

/** For your server, once it knows that this user owns this chat. The browser sends the result as `clientData`. */
export function signChat(chatId: string, userId: string): ChatIdentity {
  return { userId, signature: sign(chatId, userId) };
}

/** The user whom the server signed for this chat. It throws if there is none. */
export function verifiedUser({ chatId, clientData }: { chatId: string; clientData?: unknown }): string {
  const { userId, signature }: { userId?: unknown; signature?: unknown } = clientData ?? {};
  if (typeof userId === "string" && userId && typeof signature === "string") {
    const given = Buffer.from(signature);
    const expected = Buffer.from(sign(chatId, userId));
    if (given.length === expected.length && timingSafeEqual(given, expected)) return userId;
  }
  throw new Error("This chat's user is not verified: clientData must be what signChat gave for this chat.");
}

function sign(chatId: string, userId: string): string {
  const secret = process.env.CHAT_SIGNING_SECRET ?? "";
  if (secret.length < 32) throw new Error("CHAT_SIGNING_SECRET must be set, to at least 32 characters.");
  // JSON keeps ("ab", "c") apart from ("a", "bc").
  return createHmac("sha256", secret)
    .update(JSON.stringify([chatId, userId]))
    .digest("base64url");
}
