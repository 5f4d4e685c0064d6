import { base64Decode } from "@bufbuild/protobuf/wire";
import type { UIMessage } from "ai";
import { NotDispatchedError } from "../errors.js";
import { newDecoder } from "../text.js";
import { clip } from "../tool/clip.js";
import { ledgerPath } from "../tool/unseen.js";
import type { Files, Session } from "../types.js";
import { demand } from "../validate.js";

/** At three bytes each, and with a number added, this is within a file system's limit on a name. */
const nameChars = 70;

export type Download = (url: string) => Promise<Uint8Array>;

/** Writes the files of each message that the session has not had. Only the newest message's failure is thrown. */
export async function attachMissing(
  session: Session,
  messages: readonly UIMessage[],
  download: Download | undefined,
  write: (files: Files) => Promise<void>,
): Promise<void> {
  const paths = (await session.listFiles()).map(({ path }) => path);
  const had = paths.includes(ledgerPath)
    ? newDecoder()
        .decode(await session.readFile(ledgerPath))
        .split("\n")
    : [];
  const taken = new Set([ledgerPath, ...paths.map((path) => path.split("/")[0] ?? "")]);
  for (const message of messages.filter(hasFiles)) {
    const line = JSON.stringify(message.id);
    if (had.includes(line)) continue;
    try {
      const files = await attachmentsOf(message, taken, download);
      await write({ ...files, [ledgerPath]: [...had, line].join("\n") });
      had.push(line);
    } catch (error) {
      // An old one that can never be written must not end the conversation.
      if (message === messages.at(-1)) throw error;
    }
  }
}

export const hasFiles = ({ role, parts }: UIMessage): boolean =>
  role === "user" && parts.some(({ type }) => type === "file");

/** Gives each file a plain name that is not taken, and takes it. It fetches no URL itself: the browser chose them. */
export async function attachmentsOf(message: UIMessage, taken: Set<string>, download?: Download) {
  const files = new Map<string, Uint8Array>();
  for (const part of message.parts) {
    if (part.type !== "file") continue;
    const name = freeName(part.filename ?? "", taken);
    taken.add(name);
    if (/^data:/i.test(part.url)) {
      files.set(name, decodeDataUrl(name, part.url));
    } else {
      demand(download, `the attachment ${JSON.stringify(name)} is not a data: URL; pass a function that downloads it`);
      files.set(name, await download(part.url).catch((cause) => failedDownload(name, cause)));
    }
  }
  return Object.fromEntries(files);
}

function failedDownload(name: string, cause: unknown): never {
  throw new NotDispatchedError("environment", `the attachment ${JSON.stringify(name)} could not be downloaded`, {
    cause,
  });
}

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
    // An escape is one byte, which need not be part of any UTF-8.
    const bytes = body
      .split(/%([\da-f]{2})/i)
      .flatMap((piece, index) => (index % 2 ? Number.parseInt(piece, 16) : [...new TextEncoder().encode(piece)]));
    return Uint8Array.from(bytes);
  } catch (cause) {
    throw new NotDispatchedError("request", `the attachment ${JSON.stringify(name)} has a broken data: URL`, { cause });
  }
}
