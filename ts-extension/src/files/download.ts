// Reads a session's file in parts.

import { NotDispatchedError, verify, withoutCode } from "../errors.js";
import { RunningHash } from "../record/running-hash.js";
import { remote } from "../session.js";
import type { Session } from "../types.js";
import { onlyOptions, optionalSignal, refuseUnless } from "../validate.js";
import { checkTransferOptions, partBytes, type TransferOptions } from "./transfer.js";

export interface RangeOptions {
  offset: number;
  /** Fewer bytes come if the file ends, and never more than `limits.fileBytes`. */
  length: number;
  signal?: AbortSignal | undefined;
}

export interface FileRange {
  content: Uint8Array;
  /** The size of the whole file. */
  fileSize: number;
  /** The hash of the whole file. If it differs between two reads, the file has changed. */
  fileSha256: string;
}

export interface FileDownload {
  size: number;
  sha256: string;
  /**
   * The content, which is fetched as it is read. The stream fails before its last part if the whole does not match
   * `sha256`, or if the file changes meanwhile: the error's code is then `file_changed`.
   */
  body: ReadableStream<Uint8Array>;
}

/** Reads part of a file. A read leaves no record. */
export async function readRange(session: Session, path: string, options: RangeOptions): Promise<FileRange> {
  onlyOptions(options, ["offset", "length", "signal"]);
  const { offset, length, signal } = options;
  refuseUnless(Number.isSafeInteger(offset) && offset >= 0, "offset must be a whole number, from 0");
  refuseUnless(Number.isSafeInteger(length) && length > 0, "length must be a whole number, from 1");
  optionalSignal(signal);
  const { content, fileSize, fileSha256 } = await remote(session).read(path, offset, length, signal);
  // The first release's daemon gives no such hash. It ignores the range, and sends the whole file.
  if (!fileSha256) throw new NotDispatchedError("unsupported", "the daemon is too old to read a file in parts");
  return { content, fileSize: Number(fileSize), fileSha256 };
}

/** Starts to read a file of any size. It rejects if there is no such file, with the code `file_not_found`. */
export async function downloadFile(
  session: Session,
  path: string,
  options: TransferOptions = {},
): Promise<FileDownload> {
  checkTransferOptions(options);
  const { signal, onProgress } = options;
  const whole = new RunningHash();
  const readNext = () => readRange(session, path, { offset: whole.length, length: partBytes, signal });
  let readAhead: FileRange | undefined = await readNext();
  const { fileSize: size, fileSha256: sha256 } = readAhead;

  async function pull(stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const { content, fileSha256 } = readAhead ?? (await readNext());
    readAhead = undefined;
    if (fileSha256 !== sha256) {
      const problem = `${JSON.stringify(path)} changed while it was being read: read it again`;
      throw new NotDispatchedError("request", problem, { code: "file_changed" });
    }
    whole.add(content);
    const isLast = content.length === 0 || whole.length >= size;
    if (isLast) verify(whole.length === size && whole.sum() === sha256, "output", "the file does not match its hash");
    stream.enqueue(content);
    onProgress?.(whole.length, size);
    if (isLast) stream.close();
  }
  const body = new ReadableStream<Uint8Array>({ pull: (stream) => withoutCode(() => pull(stream)) });
  return { size, sha256, body };
}
