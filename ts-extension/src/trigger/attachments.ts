import { base64Decode } from "@bufbuild/protobuf/wire";
import type { UIMessage } from "ai";
import { NotDispatchedError } from "../errors.js";
import { clip } from "../tool/clip.js";
import { demand } from "../validate.js";

/** At three bytes each, and with a number added, this is within a file system's limit on a name. */
const nameChars = 70;

/**
 * The files of a message, by names that are safe and distinct, for `attach`. It reads `data:` URLs and fetches no other,
 * since the browser chose them. Give `download` to fetch those that you trust.
 */
export async function attachmentsOf(
  message: UIMessage | undefined,
  download?: (url: string) => Promise<Uint8Array>,
): Promise<Record<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  for (const part of message?.parts ?? []) {
    if (part.type !== "file") continue;
    const name = freeName(part.filename ?? "", files);
    if (/^data:/i.test(part.url)) {
      files.set(name, decodeDataUrl(name, part.url));
    } else {
      demand(download, `the attachment ${JSON.stringify(name)} is not a data: URL; pass a function that downloads it`);
      files.set(name, await download(part.url));
    }
  }
  return Object.fromEntries(files);
}

function freeName(wanted: string, taken: Map<string, unknown>): string {
  const base = (wanted.split(/[/\\]/).at(-1) ?? "").replace(/[\p{Cc}\p{Cs}]/gu, "_");
  const name = /^\.*$/.test(base) ? "attachment" : base;
  const extension = /(?<=.)\.\w{1,10}$/.exec(name)?.[0] ?? "";
  const stem = clip(name.slice(0, name.length - extension.length), nameChars, "");
  for (let copy = 1; ; copy++) {
    const candidate = `${stem}${copy > 1 ? `-${copy}` : ""}${extension}`;
    if (!taken.has(candidate)) return candidate;
  }
}

function decodeDataUrl(name: string, url: string): Uint8Array {
  const comma = url.indexOf(",");
  try {
    if (comma < 0) throw new Error("it has no comma");
    const body = url.slice(comma + 1);
    if (/;base64$/i.test(url.slice(0, comma))) return base64Decode(decodeURIComponent(body));
    // An escape is one byte, which need not be part of any UTF-8.
    const bytes = body
      .split(/%([\da-f]{2})/i)
      .flatMap((piece, index) => (index % 2 ? Number.parseInt(piece, 16) : [...new TextEncoder().encode(piece)]));
    return Uint8Array.from(bytes);
  } catch (cause) {
    throw new NotDispatchedError("request", `the attachment ${JSON.stringify(name)} has a broken data: URL`, { cause });
  }
}
