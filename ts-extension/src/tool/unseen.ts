import { callList } from "../code-mode/approvals.js";
import { fill } from "../fill.js";
import type { PendingCall } from "../pause/types.js";
import type { Session, StoredCall } from "../types.js";
import * as wording from "../wording.gen.js";
import { andMore } from "./and-more.js";
import { apiChanges } from "./changes.js";
import { clip } from "./clip.js";
import { hasSection, sequenceBefore } from "./undone.js";

/** Each call that is described costs a request to the daemon, and room in the model's context. */
const callsShown = 5;
const callsSearched = 20;
const pathsShown = 20;
const pathChars = 200;
export const sourceChars = 120;
const changesBytes = 500;

/**
 * This file lists the attachments that the session has had. It lies in the work directory, so that it is written and
 * lost together with them. The model is not told of it.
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
  #toldUpTo = 0;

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
    const { sequences, undoesSeen } = await this.#sequences(current, lastSeen);
    const items = this.#withWritesJoined(sequences);

    const sentences: string[] = undoesSeen ? [wording.sdkUnseenRewound] : [];
    if (items.length > callsShown) sentences.push(fill(wording.unseenOlder, { count: items.length - callsShown }));
    // The model will not read the result of an aborted call, so nothing is fetched for one.
    if (!signal?.aborted) {
      for (const item of items.slice(-callsShown)) sentences.push(await this.#describeOne(item));
    }
    return sentences.filter(Boolean).join(" ");
  }

  /**
   * Finds the tool calls and approvals in the latest unseen calls up to `head`, other than those that were denied. It
   * gives each only once.
   */
  async takePending(head: number, lastSeen: number | undefined): Promise<PendingCall[]> {
    const isNew = (sequence: number) => sequence > this.#toldUpTo && !this.#own.get(sequence);
    const calls: StoredCall[] = [];
    const { sequences } = await this.#sequences(head + 1, lastSeen);
    for (const sequence of sequences.filter(isNew).slice(-callsSearched)) {
      calls.push(await this.#session.callAt(sequence));
    }
    this.#toldUpTo = head;
    return calls.flatMap(({ result }, index) => {
      const answers = calls[index + 1]?.request.resume?.answers ?? [];
      const denied = answers.filter((answer) => "approved" in answer && !answer.approved).map(({ id }) => id);
      return (result.pending ?? []).filter(({ id }) => !denied.includes(id));
    });
  }

  /** Notes that the model has been told of the tool calls up to this sequence in another way. */
  toldOfPending(sequence: number): void {
    this.#toldUpTo = sequence;
  }

  /** The unseen calls that no rewind has undone. `undoesSeen` is true if one went back past what the model has seen. */
  async #sequences(current: number, lastSeen: number | undefined) {
    if (lastSeen === undefined) {
      return { sequences: [...this.#own.keys()].filter((sequence) => sequence < current), undoesSeen: false };
    }
    const all = Array.from({ length: Math.max(0, current - lastSeen - 1) }, (_, index) => lastSeen + 1 + index);
    const unchanged = { sequences: all, undoesSeen: false };
    if (all.every((sequence) => this.#own.has(sequence))) return unchanged;
    // A failure to fetch an old call must not cost the model the result of its new one.
    return this.#withoutUndone(current, lastSeen).catch(() => unchanged);
  }

  async #withoutUndone(current: number, lastSeen: number) {
    const records = await this.#session.records();
    const sequences: number[] = [];
    let sequence = current - 1;
    while (sequence > lastSeen) {
      const call = hasSection(records[sequence - 1], "request.rewind")
        ? await this.#session.callAt(sequence)
        : undefined;
      if (!call) sequences.push(sequence);
      sequence = call ? sequenceBefore(call) : sequence - 1;
    }
    return { sequences: sequences.reverse(), undoesSeen: sequence < lastSeen };
  }

  /** Replaces each run of this process's own writes with their paths, so that many attachments make one sentence. */
  #withWritesJoined(sequences: number[]): (number | string[])[] {
    const items: (number | string[])[] = [];
    for (const sequence of sequences) {
      const paths = this.#own.get(sequence);
      const last = items.at(-1);
      if (paths && Array.isArray(last)) last.push(...paths);
      else items.push(paths ? [...paths] : sequence);
    }
    return items;
  }

  async #describeOne(item: number | string[]): Promise<string> {
    if (Array.isArray(item)) return filesSentence(item);
    // A failure to fetch an old call must not cost the model the result of its new one.
    return this.#session.callAt(item).then(callSentence, () => wording.sdkUnseenUnknown);
  }
}

function callSentence({ request, result }: StoredCall): string {
  const source = request.code ?? request.steps?.join("\n");
  if (source === undefined && !request.resume) {
    if (result.outcome !== "ok") return wording.sdkUnseenUnknown;
    if (request.remove) return filesSentence(request.remove, wording.sdkUnseenRemoved);
    return filesSentence(writtenPaths(request));
  }
  const sentence = endingSentence(source, result);
  const { changes } = apiChanges(result, changesBytes);
  if (!changes) return sentence;
  return `${sentence} ${fill(wording.unseenChanges, { warning: changes.warning, calls: changes.calls.join("; ") })}`;
}

/** `source` is undefined for a call that resumed a cell. */
function endingSentence(source: string | undefined, { outcome, state, pending }: StoredCall["result"]): string {
  if (pending) return fill(wording.sdkUnseenPaused, { calls: callList(pending) });
  if (source === undefined) return fill(wording.sdkUnseenResumed, { outcome, effect: effectOfResume(state) });
  const effect = effectOf(state);
  return fill(wording.unseenCall, { source: JSON.stringify(clip(source, sourceChars)), outcome, effect });
}

export function effectOfResume(state: StoredCall["result"]["state"]): string {
  return state.rolledBack ? wording.rolledBackToPause : effectOf(state);
}

function effectOf({ rolledBack, stateKept }: StoredCall["result"]["state"]): string {
  if (rolledBack) return wording.unseenRolledBack;
  return stateKept ? wording.unseenKept : wording.unseenVariablesLost;
}

export function writtenPaths({ upload, files }: StoredCall["request"]): string[] {
  return [...(upload ? [upload.path] : []), ...Object.keys(files)];
}

/** Empty if the model need not know of any of the files. */
export function filesSentence(all: string[], sentence: string = wording.sdkUnseenFiles): string {
  const paths = all.filter((path) => path !== attachedListPath);
  if (paths.length === 0) return "";
  const names = paths.slice(0, pathsShown).map((path) => JSON.stringify(clip(path, pathChars)));
  return fill(sentence, { paths: andMore(names, paths.length).join(", ") });
}
