// For your server: the route that hands a chat's files to its user.

import { downloadResponse } from "@plimsoll-sandbox/sdk/trigger";
import { signChat } from "./identity.js";
import { sandbox } from "./sandbox.js";

/**
 * Makes the handler of `GET /api/files?chat=ID&path=NAME`. `signedInUser` is yours, and says who sent a request. A
 * sandbox belongs to one chat and one user, so no one can reach another's files by naming their chat.
 */
export function downloadRoute(signedInUser: (request: Request) => Promise<string | undefined>) {
  return async (request: Request): Promise<Response> => {
    const query = new URL(request.url).searchParams;
    const chatId = query.get("chat") ?? "";
    const userId = await signedInUser(request);
    const clientData = userId ? signChat(chatId, userId) : undefined;
    return downloadResponse(sandbox(), { chatId, clientData }, query.get("path") ?? "");
  };
}
