// Copies the files that a user attached to chat messages into the session's work directory.

import { base64Decode } from "@bufbuild/protobuf/wire";
import type { UIMessage } from "ai";
import { NotDispatchedError } from "../errors.js";
import { newDecoder } from "../text.js";
import { clip } from "../tool/clip.js";
import { attachedListPath } from "../tool/unseen.js";
import type { Files, Session } from "../types.js";
import { refuseUnless } from "../validate.js";

/**
 * The longest name kept. At three bytes to a character, and with a number and an extension, it fits in a file system's
 * 255 bytes.
 */
const nameChars = 70;

/** Fetches an attachment. The browser chose the URL, so fetch only from hosts that you trust. */
export type Download = (url: string) => Promise<Uint8Array>;

/** Writes the files of each message that the session has not had. Only the newest message's failure is thrown. */
export async function attachMissing(
  session: Session,
  messages: readonly UIMessage[],
  download: Download | undefined,
  write: (files: Files) => Promise<void>,
): Promise<void> {
  const paths = (await session.listFiles()).map(({ path }) => path);
  const attached = paths.includes(attachedListPath) ? await readAttachedList(session) : [];
  const taken = new Set([attachedListPath, ...paths.map((path) => path.split("/")[0] ?? "")]);
  for (const message of messages.filter(hasFiles)) {
    const line = JSON.stringify(message.id);
    if (attached.includes(line)) continue;
    try {
      const files = await attachmentsOf(message, taken, download);
      await write({ ...files, [attachedListPath]: [...attached, line].join("\n") });
      attached.push(line);
    } catch (error) {
      // An old message whose files can never be written must not fail every later turn.
      if (message === messages.at(-1)) throw error;
    }
  }
}

async function readAttachedList(session: Session): Promise<string[]> {
  const content = await session.readFile(attachedListPath);
  return newDecoder().decode(content).split("\n");
}

export const hasFiles = ({ role, parts }: UIMessage): boolean =>
  role === "user" && parts.some(({ type }) => type === "file");

/**
 * Returns a message's files by name, and adds those names to `taken`. It fetches no URL itself, because the browser
 * chose them.
 */
export async function attachmentsOf(message: UIMessage, taken: Set<string>, download?: Download) {
  const files = new Map<string, Uint8Array>();
  for (const part of message.parts) {
    if (part.type !== "file") continue;
    const name = freeName(part.filename ?? "", taken);
    taken.add(name);
    if (/^data:/i.test(part.url)) {
      files.set(name, decodeDataUrl(name, part.url));
    } else {
      refuseUnless(
        download,
        `the attachment ${JSON.stringify(name)} is not a data: URL; pass a function that downloads it`,
      );
      const content = await download(part.url).catch((cause) => failedDownload(name, cause));
      files.set(name, content);
    }
  }
  return Object.fromEntries(files);
}

function failedDownload(name: string, cause: unknown): never {
  throw new NotDispatchedError("environment", `the attachment ${JSON.stringify(name)} could not be downloaded`, {
    cause,
  });
}

/** Makes a safe file name, with no folders or control characters. If `rev.csv` is taken, it returns `rev-2.csv`. */
function freeName(wanted: string, taken: Set<string>): string {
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
    // decodeURIComponent would refuse escapes that are not UTF-8. The split puts the escapes at the odd indexes.
    const bytes = body
      .split(/%([\da-f]{2})/i)
      .flatMap((piece, index) => (index % 2 ? Number.parseInt(piece, 16) : [...new TextEncoder().encode(piece)]));
    return Uint8Array.from(bytes);
  } catch (cause) {
    throw new NotDispatchedError("request", `the attachment ${JSON.stringify(name)} has a broken data: URL`, { cause });
  }
}
