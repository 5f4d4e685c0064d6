// Finds the links to files in a model's answer. Models often leave spaces and brackets in them unescaped, which no
// Markdown parser reads as a link, so this works on the text.

/** A link such as `sandbox:/mnt/data/report.xlsx`. */
export interface SandboxLink {
  /** The file's path in the work directory, with escapes decoded. The file may not exist. */
  path: string;
  /** The link is `text.slice(start, end)`, without any brackets or quotes around it. */
  start: number;
  end: number;
}

const prefix = /\bsandbox:\/{1,3}(?:mnt\/data|work)\//g;

/** The longest path that a session can have, with every byte escaped. It also bounds the work for each link. */
const maxPathChars = 3 * 1024;

/** How a link ends, by what comes just before it. The first group is the path. */
const enclosed: [opening: string, pattern: RegExp][] = [
  // A Markdown link, whose path may have pairs of round brackets, and be followed by a title.
  ["](", /^((?:[^()\n]|\([^()\n]*\))+?)(?: "[^"\n]*")?\)/],
  ["<", /^([^<>\n]+)>/],
  ["`", /^([^`\n]+)`/],
  ['"', /^([^"\n]+)"/],
  ["'", /^([^'\n]+)'/],
];

/** A link in running text ends at a space. Punctuation at its end belongs to the sentence. */
const bare = /^((?:[^\s()[\]<>"`。，、；：！？]|\([^\s()]*\))*(?:[^\s()[\]<>"`。，、；：！？.,;:!?*_']|\([^\s()]*\)))/;

/** Returns the `sandbox:/mnt/data/...` and `sandbox:/work/...` links in a text, in order. */
export function sandboxLinks(text: string): SandboxLink[] {
  const links: SandboxLink[] = [];
  for (const { 0: matched, index: start } of text.matchAll(prefix)) {
    if (start < (links.at(-1)?.end ?? 0)) continue;
    const pathStart = start + matched.length;
    const rest = text.slice(pathStart, pathStart + maxPathChars);
    const pattern = enclosed.find(([opening]) => text.endsWith(opening, start))?.[1];
    const written = (pattern?.exec(rest) ?? bare.exec(rest))?.[1];
    if (written) links.push({ path: decoded(written), start, end: pathStart + written.length });
  }
  return links;
}

/** A name such as `100%.csv` has no escapes, and is taken as it is. */
function decoded(written: string): string {
  try {
    return decodeURIComponent(written);
  } catch {
    return written;
  }
}
