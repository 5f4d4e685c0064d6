import { utf8Length } from "../text.js";
import type { RunResult } from "../types.js";

/** A file that the code made, changed or removed. The code chose its path, so show that only as text. */
export interface FileOutput {
  path: string;
  /** Absent if the file was removed. */
  size?: number;
  removed?: true;
}

/** These keep a call that unpacks an archive from filling the model's context. */
const filesListed = 50;
const pathBytesListed = 4096;

/** Lists the first files that a call changed, and counts the rest. A path is never cut, because it would then be wrong. */
export function changedFiles({ files = [], filesTotal = 0 }: RunResult): {
  files?: FileOutput[];
  filesOmitted?: number;
} {
  const listed: FileOutput[] = [];
  let room = pathBytesListed;
  for (const { path, size, removed } of files.slice(0, filesListed)) {
    room -= utf8Length(path);
    if (room < 0) break;
    listed.push(removed ? { path, removed } : { path, size });
  }
  const omitted = filesTotal - listed.length;
  return { ...(listed.length > 0 && { files: listed }), ...(omitted > 0 && { filesOmitted: omitted }) };
}
