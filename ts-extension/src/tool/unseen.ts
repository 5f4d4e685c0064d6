import type { Session, StoredCall } from "../types.js";
import { apiChanges } from "./changes.js";
import { clip } from "./clip.js";

/** Each costs a request, and room in the model's context. */
const callsShown = 5;
const pathsShown = 20;
const sourceChars = 120;
const changesBytes = 500;

/** The calls of a session that changed it, and whose results its model has not got. */
export class Unseen {
  readonly #session: Session;
  /** By sequence. A write has its paths, so that its content need not be fetched again. */
  readonly #own = new Map<number, string[] | undefined>();

  constructor(session: Session) {
    this.#session = session;
  }

  add(sequence: number, paths?: string[]): void {
    this.#own.set(sequence, paths);
  }

  clear(): void {
    this.#own.clear();
  }

  /** Tells of the calls between two places in the chain, or with no `after`, of those that were added. */
  async describe(before: number, after: number | undefined, signal: AbortSignal | undefined): Promise<string> {
    const count = after === undefined ? this.#own.size : Math.max(0, before - after - 1);
    const shown = Math.min(count, callsShown);
    const sequences =
      after === undefined
        ? [...this.#own.keys()].slice(count - shown)
        : Array.from({ length: shown }, (_, index) => before - shown + index);
    const sentences = count > shown ? [`${count - shown} older calls are missing from your history.`] : [];
    for (const sequence of signal?.aborted ? [] : sequences) {
      const paths = this.#own.get(sequence);
      // The result in hand must not be lost to a failure here.
      sentences.push(paths ? filesSentence(paths) : await this.#session.callAt(sequence).then(callSentence, unread));
    }
    return sentences.join(" ");
  }
}

const missing = "An earlier call has no result in your history";

const unread = () => `${missing}, and may have changed variables and files.`;

function callSentence({ request, result }: StoredCall): string {
  const source = request.code ?? request.steps?.join("\n");
  if (source === undefined) return result.outcome === "ok" ? filesSentence(Object.keys(request.files)) : unread();
  const { rolledBack, stateKept } = result.state;
  const effect = rolledBack
    ? "Its changes to variables and files were undone."
    : stateKept
      ? "What it had done to variables and files was kept."
      : "The variables were lost with it.";
  const { changes } = apiChanges(result, changesBytes);
  return [
    `${missing}: ${JSON.stringify(clip(source, sourceChars))}. Its outcome was ${result.outcome}. ${effect}`,
    ...(changes ? [`${changes.warning} They include ${changes.calls.join("; ")}.`] : []),
  ].join(" ");
}

/** Lists the messages whose files the session has had, one to a line. It is written and lost together with them. */
export const ledgerPath = ".attached";

function filesSentence(all: string[]): string {
  const paths = all.filter((path) => path !== ledgerPath);
  const names = paths.slice(0, pathsShown).map((path) => JSON.stringify(clip(path, 200)));
  if (paths.length > pathsShown) names.push(`and ${paths.length - pathsShown} more`);
  return `The application put files into the work directory: ${names.join(", ")}.`;
}
