// Gets the bytes of a file that a user attached.

import { base64Decode } from "@bufbuild/protobuf/wire";
import { NotDispatchedError } from "../errors.js";
import { refuseUnless } from "../validate.js";

/**
 * Fetches an attachment. The browser chose the URL, so fetch only from hosts that you trust. To refuse a file for good,
 * and tell the user and the model why, throw `new NotDispatchedError("request", why)`.
 */
export type Download = (url: string) => Promise<Uint8Array>;

/** Reads a `data:` URL, and leaves any other to `download`. It fetches nothing itself, because the browser chose the URL. */
export async function contentAt(url: string, download: Download | undefined): Promise<Uint8Array> {
  if (/^data:/i.test(url)) return decodeDataUrl(url);
  refuseUnless(download, "it is not a data: URL, and the application gave no function that downloads it");
  try {
    return await download(url);
  } catch (cause) {
    if (cause instanceof NotDispatchedError) throw cause;
    // The cause's message could hold a signed URL, and would reach the model and the browser.
    throw new NotDispatchedError("environment", "it could not be downloaded", { cause });
  }
}

function decodeDataUrl(url: string): Uint8Array {
  const comma = url.indexOf(",");
  try {
    if (comma < 0) throw new Error("it has no comma");
    const body = url.slice(comma + 1);
    if (/;base64$/i.test(url.slice(0, comma))) return base64Decode(decodeURIComponent(body));
    // decodeURIComponent would refuse escapes that are not UTF-8. The split puts the escapes at the odd indexes.
    const bytes = body
      .split(/%([\da-f]{2})/i)
      .flatMap((piece, index) => (index % 2 ? Number.parseInt(piece, 16) : [...new TextEncoder().encode(piece)]));
    return Uint8Array.from(bytes);
  } catch (cause) {
    throw new NotDispatchedError("request", "its data: URL is broken", { cause });
  }
}
