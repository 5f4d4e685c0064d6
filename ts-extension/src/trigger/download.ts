import { NotDispatchedError } from "../errors.js";
import { fileResponse } from "../files/response.js";
import type { ChatEvent, ChatSandbox } from "./sandbox.js";

/**
 * Answers a request for one of a chat's files, for a route on your server. It finds the session through the sandbox's
 * `user` function, so a user can fetch only from their own. The file is sent as `fileResponse` sends it. Otherwise the
 * status is 403 for a user who is not verified, 404 for a file or a chat that is not there, 400 for a path that cannot
 * be one, and 503 if the daemon is busy. Any other failure rejects, so that your server logs it.
 */
export async function downloadResponse<ClientData>(
  sandbox: Pick<ChatSandbox<ClientData>, "session">,
  event: ChatEvent<ClientData>,
  path: string,
): Promise<Response> {
  if (!event.chatId || !path) return failure(400, "A download needs a chat and a path.");
  try {
    const session = await sandbox.session(event);
    if (!session) return failure(404, noSuchFile);
    return await fileResponse(session, path).catch((error) => {
      if (!(error instanceof NotDispatchedError) || error.reason !== "request" || error.code) throw error;
      return failure(400, "That is not the path of a file in the sandbox.");
    });
  } catch (error) {
    if (!(error instanceof NotDispatchedError)) throw error;
    if (error.code === "user_not_verified") return failure(403, "This chat's user is not verified.");
    if (error.code === "file_not_found" || error.code === "session_not_found") return failure(404, noSuchFile);
    if (error.reason === "capacity") return failure(503, "The sandbox is busy. Try again in a moment.");
    throw error;
  }
}

/** Another user's chat gets these same words, so that no one learns whether it exists. */
const noSuchFile = "This chat has no such file. It may have been removed, or have expired.";

function failure(status: number, text: string): Response {
  return new Response(text, { status, headers: { "cache-control": "no-store" } });
}
