import { fill } from "../fill.js";
import type { Session, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";
import { apiChanges } from "./changes.js";
import { clip } from "./clip.js";

/** Each call that is described costs a request to the daemon, and room in the model's context. */
const callsShown = 5;
const pathsShown = 20;
const pathChars = 200;
const sourceChars = 120;
const changesBytes = 500;

/**
 * This file lists the messages whose attachments the session has had, one ID to a line. It lies in the work directory,
 * so that it is written and lost together with them. The model is not told of it.
 */
export const attachedListPath = ".attached";

/** The calls of a session whose results its model never got, such as a stopped cell or the application's uploads. */
export class UnseenCalls {
  readonly #session: Session;
  /**
   * The unseen calls that this process made, by sequence. One that wrote files has their paths, so that it need not be
   * fetched.
   */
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

  /**
   * Describes the calls after `lastSeen` and before `current`, which are sequences. With no `lastSeen`, it describes
   * the calls that were added.
   */
  async describe(current: number, lastSeen: number | undefined, signal: AbortSignal | undefined): Promise<string> {
    const count = lastSeen === undefined ? this.#own.size : Math.max(0, current - lastSeen - 1);
    const shown = Math.min(count, callsShown);
    const sequences =
      lastSeen === undefined
        ? [...this.#own.keys()].slice(count - shown)
        : Array.from({ length: shown }, (_, index) => current - shown + index);

    const sentences: string[] = [];
    if (count > shown) sentences.push(fill(wording.unseenOlder, { count: count - shown }));
    // The model will not read the result of an aborted call, so nothing is fetched for one.
    if (!signal?.aborted) {
      for (const sequence of sequences) sentences.push(await this.#describeOne(sequence));
    }
    return sentences.join(" ");
  }

  async #describeOne(sequence: number): Promise<string> {
    const paths = this.#own.get(sequence);
    if (paths) return filesSentence(paths);
    // A failure to fetch an old call must not cost the model the result of its new one.
    return this.#session.callAt(sequence).then(callSentence, () => wording.sdkUnseenUnknown);
  }
}

function callSentence({ request, result }: StoredCall): string {
  const source = request.code ?? request.steps?.join("\n");
  if (source === undefined) {
    return result.outcome === "ok" ? filesSentence(Object.keys(request.files)) : wording.sdkUnseenUnknown;
  }
  const sentence = fill(wording.unseenCall, {
    source: JSON.stringify(clip(source, sourceChars)),
    outcome: result.outcome,
    effect: effectOf(result.state),
  });
  const { changes } = apiChanges(result, changesBytes);
  if (!changes) return sentence;
  return `${sentence} ${fill(wording.unseenChanges, { warning: changes.warning, calls: changes.calls.join("; ") })}`;
}

function effectOf({ rolledBack, stateKept }: StoredCall["result"]["state"]): string {
  if (rolledBack) return wording.unseenRolledBack;
  return stateKept ? wording.unseenKept : wording.unseenVariablesLost;
}

function filesSentence(written: string[]): string {
  const paths = written.filter((path) => path !== attachedListPath);
  const names = paths.slice(0, pathsShown).map((path) => JSON.stringify(clip(path, pathChars)));
  if (paths.length > pathsShown) names.push(fill(wording.andMore, { count: paths.length - pathsShown }));
  return fill(wording.sdkUnseenFiles, { paths: names.join(", ") });
}
