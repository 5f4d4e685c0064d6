import { uploadWith } from "../files/upload.js";
import type { Files, RunResult, Session } from "../types.js";

/**
 * Writes files in one call if they fit in a request. Otherwise the largest are uploaded one by one, and the last upload
 * takes the rest along. So one file of any size and a small one are always written together.
 */
export async function* writeInCalls(
  session: Session,
  files: Files,
  fileBytes: number,
): AsyncGenerator<{ paths: string[]; result: RunResult }> {
  const rest = Object.entries(files).sort(([, a], [, b]) => byteLength(a) - byteLength(b));
  const restFits = () => rest.reduce((sum, [, content]) => sum + byteLength(content), 0) <= fileBytes;
  if (restFits()) {
    yield { paths: Object.keys(files), result: await session.writeFiles(files) };
    return;
  }
  for (let largest = rest.pop(); largest; largest = rest.pop()) {
    const [path, content] = largest;
    const others = Object.fromEntries(restFits() ? rest.splice(0) : []);
    yield { paths: [path, ...Object.keys(others)], result: await uploadWith(others, session, path, content) };
  }
}

/** Content of a wrong type counts as empty, and is refused when it is written. */
function byteLength(content: string | Uint8Array): number {
  return typeof content === "string" ? new TextEncoder().encode(content).length : (content?.length ?? 0);
}
