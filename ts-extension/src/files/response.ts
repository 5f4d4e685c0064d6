// Serves a session's file to a browser. Untrusted code chose the file's name and content, so neither may make the
// browser run anything on the application's origin.

import type { Session } from "../types.js";
import { downloadFile } from "./download.js";

/** The types that can hold no script for a browser to run. HTML, SVG and XML are left out on purpose. */
const safeTypes = new Map([
  ["csv", "text/csv"],
  ["tsv", "text/tab-separated-values"],
  ["txt", "text/plain"],
  ["md", "text/plain"],
  ["json", "application/json"],
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
  ["pdf", "application/pdf"],
  ["zip", "application/zip"],
  ["xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
  ["docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"],
  ["pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"],
]);

/**
 * Returns a web `Response` that streams a file as a download. It rejects as `downloadFile` does, and does not check who
 * is asking.
 */
export async function fileResponse(session: Session, path: string): Promise<Response> {
  const { size, body } = await downloadFile(session, path);
  const name = safeName(path);
  const extension = /\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? "";
  const headers = {
    "content-type": safeTypes.get(extension) ?? "application/octet-stream",
    // With the length, a browser notices a download that fails part way.
    "content-length": String(size),
    "content-disposition": contentDisposition(name),
    "x-content-type-options": "nosniff",
    "content-security-policy": "sandbox; default-src 'none'",
    "cache-control": "private, no-store",
  };
  return new Response(body, { headers });
}

/**
 * Returns the last part of a path, without the characters that Windows forbids, and without those that reorder text,
 * which can disguise an extension.
 */
function safeName(path: string): string {
  const name = path.slice(path.lastIndexOf("/") + 1);
  return name.replace(/[\p{Cc}\p{Bidi_Control}"*:<>?\\|]/gu, "_");
}

/** Follows RFC 6266: the name in ASCII for old clients, and then in full. */
function contentDisposition(name: string): string {
  const ascii = name.replace(/[^\w .()-]/gu, "_");
  const encoded = encodeURIComponent(name).replace(/['()]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);
  return `attachment; filename="${ascii}"; filename*=UTF-8''${encoded}`;
}
