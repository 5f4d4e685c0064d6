import { uploadWith } from "../files/upload.js";
import { utf8Length } from "../text.js";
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
  const rest = Object.entries(files).map(([path, content]) => ({ path, content, bytes: byteLength(content) }));
  rest.sort((a, b) => a.bytes - b.bytes);
  const restFits = () => rest.reduce((sum, { bytes }) => sum + bytes, 0) <= fileBytes;
  if (restFits()) {
    yield { paths: Object.keys(files), result: await session.writeFiles(files) };
    return;
  }
  for (let largest = rest.pop(); largest; largest = rest.pop()) {
    const { path, content } = largest;
    const along = restFits() ? rest.splice(0) : [];
    const others = Object.fromEntries(along.map((file) => [file.path, file.content]));
    yield { paths: [path, ...Object.keys(others)], result: await uploadWith(others, session, path, content) };
  }
}

/** Content of a wrong type counts as empty, and is refused when it is written. */
function byteLength(content: string | Uint8Array): number {
  return typeof content === "string" ? utf8Length(content) : (content?.length ?? 0);
}
