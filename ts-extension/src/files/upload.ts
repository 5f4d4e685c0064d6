// Changes a session's files without running code: sends one in parts, or removes some.

import { create } from "@bufbuild/protobuf";
import { abortedBeforeSending, NotDispatchedError } from "../errors.js";
import { type Upload, UploadSchema } from "../gen/plimsoll/v1/run_pb.js";
import { hash } from "../record/digest.js";
import { RunningHash } from "../record/running-hash.js";
import { writeFilesRequest } from "../request.js";
import { type RemoteSession, remote } from "../session.js";
import type { Files, RunResult, Session } from "../types.js";
import { refuseUnless, textList, wellFormed } from "../validate.js";
import { checkTransferOptions, partBytes, type TransferOptions } from "./transfer.js";

/** How often an upload may start again because its parts have gone, as when another client writes the same content first. */
const maxRestarts = 3;
const nothing = new Uint8Array();

/**
 * Writes a file as large as the work directory, as one call that joins the chain. A file that has no room is refused
 * before it is sent. The upload goes on after a broken connection, and so does a later one of the same content.
 *
 * A `Blob` is read a part at a time, so pass a browser's `File`, or on Node the result of `fs.openAsBlob`.
 */
export async function uploadFile(
  session: Session,
  path: string,
  content: Blob | Uint8Array | string,
  options: TransferOptions = {},
): Promise<RunResult> {
  checkTransferOptions(options);
  return uploadWith({}, session, path, content, options);
}

/** Like `uploadFile`, and writes some small files in the same call, so that either all are written or none is. */
export async function uploadWith(
  others: Files,
  session: Session,
  path: string,
  content: Blob | Uint8Array | string,
  options: TransferOptions = {},
): Promise<RunResult> {
  const receiver = remote(session);
  const source = new Source(wellFormed("path", path), content);
  // The first question has the hash of nothing, so that a file with no room is refused before it is even read.
  const upload = create(UploadSchema, { path, size: BigInt(source.size), sha256: await hash(nothing) });
  await receiver.uploadPart(upload, 0, nothing, options.signal);
  upload.sha256 = await source.hash(options.signal);

  for (let restarts = 0; ; restarts++) {
    try {
      await sendParts(receiver, upload, source, options);
      return await receiver.sendChange(writeFilesRequest(others, { upload }), options.signal);
    } catch (error) {
      const partsAreGone = error instanceof NotDispatchedError && error.code === "upload_not_found";
      if (!partsAreGone || restarts === maxRestarts) throw error;
    }
  }
}

/**
 * Removes regular files, as one call that joins the chain. If a path is not one, it removes none, and the error's code
 * is `file_not_found`. It works even when a quota is full.
 */
export async function removeFiles(session: Session, paths: readonly string[]): Promise<RunResult> {
  return remote(session).sendChange(writeFilesRequest({}, { remove: textList("paths", paths) }));
}

/** Sends whatever the session lacks. It starts with an empty part, whose answer says how much that is. */
async function sendParts(receiver: RemoteSession, upload: Upload, source: Source, options: TransferOptions) {
  let offset = 0;
  let part: Uint8Array = nothing;
  for (;;) {
    const { received, partBytes: advised } = await receiver.uploadPart(upload, offset, part, options.signal);
    if (part.length > 0 && received <= offset) {
      const problem = `the session has lost the parts of ${JSON.stringify(upload.path)} that were sent`;
      throw new NotDispatchedError("environment", problem, { code: "upload_not_found" });
    }
    options.onProgress?.(received, source.size);
    if (received === source.size) return;
    offset = received;
    part = await source.read(offset, Math.min(Math.max(advised, 1), partBytes));
  }
}

/** The content of an upload, which is read a part at a time. */
class Source {
  readonly size: number;
  readonly #path: string;
  readonly #content: Blob | Uint8Array;

  constructor(path: string, content: Blob | Uint8Array | string) {
    const data = typeof content === "string" ? new TextEncoder().encode(wellFormed("a file's text", content)) : content;
    refuseUnless(
      data instanceof Blob || data instanceof Uint8Array,
      "content must be a Blob, a Uint8Array or a string",
    );
    this.size = data instanceof Blob ? data.size : data.length;
    this.#path = path;
    this.#content = data;
  }

  /** Returns less than `length` only at the end. */
  async read(offset: number, length: number): Promise<Uint8Array> {
    if (this.#content instanceof Uint8Array) return this.#content.subarray(offset, offset + length);
    try {
      return new Uint8Array(await this.#content.slice(offset, offset + length).arrayBuffer());
    } catch (cause) {
      const problem = `${JSON.stringify(this.#path)} cannot be read: it may be a folder, or have changed or moved`;
      throw new NotDispatchedError("request", problem, { cause });
    }
  }

  async hash(signal: AbortSignal | undefined): Promise<string> {
    const whole = new RunningHash();
    // An empty Blob is read too, because a browser may offer a folder as one.
    let offset = 0;
    do {
      if (signal?.aborted) throw abortedBeforeSending(signal);
      whole.add(await this.read(offset, partBytes));
      offset += partBytes;
    } while (offset < this.size);
    return whole.sum();
  }
}
