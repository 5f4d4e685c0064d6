// Trigger.dev limits a message to about 1 MiB. So the browser puts a larger file into your own storage, and the message
// holds only its URL.

import { NotDispatchedError } from "@plimsoll-sandbox/sdk";

/** A sandbox's work directory holds this much by default. */
const maxBytes = 256 * 2 ** 20;
const timeoutMs = 120_000;

/** Fetches an attachment, if it is under `ATTACHMENTS_URL`. The browser chose the URL, so no other is trusted. */
export async function downloadAttachment(url: string): Promise<Uint8Array> {
  const setting = process.env.ATTACHMENTS_URL;
  if (!setting) throw new Error("ATTACHMENTS_URL must be set, to the address of your storage.");
  // Parsing resolves "..", and the final slash keeps "uploads" from matching "uploads-private".
  const base = new URL(setting).href.replace(/\/?$/, "/");
  const { href } = new URL(url);
  if (!href.startsWith(base)) throw new Error("The attachment is not under ATTACHMENTS_URL.");

  const response = await fetch(href, { redirect: "error", signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok || !response.body) throw new Error(`The storage answered with status ${response.status}.`);
  return new Uint8Array(await new Response(response.body.pipeThrough(sizeLimit())).arrayBuffer());
}

/** Counts the bytes as they come. The content-length header would be that of a compressed file. */
function sizeLimit(): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(part, output) {
      bytes += part.length;
      // The user and the model are told the message of this kind of error.
      if (bytes > maxBytes) throw new NotDispatchedError("request", `it is larger than ${maxBytes / 2 ** 20} MiB`);
      output.enqueue(part);
    },
  });
}
