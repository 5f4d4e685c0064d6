import type { Session, SessionActivity } from "../src/index.js";
import type { Cell, Source } from "./cell.js";
import { byId } from "./dom.js";
import { type Draft, isDraft } from "./drafts.js";
import { load, store } from "./storage.js";
import { type Phase, type Surroundings, UnfinishedCall } from "./unfinished-call.js";
import type { Contact } from "./watcher.js";

interface Options {
  sessionId: string;
  reader(): Session;
  newCell(source: Source): Cell;
  /** Gets one of this tab's cells that seems never to have run. */
  takeBack(draft: Draft): void;
  /** Is told whether any cell from this tab's editor can be stopped. */
  showCanStop(canStop: boolean): void;
}

/** The calls that have no result yet, whichever tab or client sent them. They are shown below the others. */
export class UnfinishedCalls {
  readonly #view = byId("unfinished", HTMLElement);
  readonly #options: Options;
  readonly #storageKey: string;
  readonly #calls = new Set<UnfinishedCall>();
  /** The request IDs of the calls that have an answer. A list that was made before that may still arrive. */
  readonly #answered = new Set<string>();
  readonly #surroundings: Surroundings;

  constructor(options: Options) {
    this.#options = options;
    this.#storageKey = `plimsoll-sent:${options.sessionId}`;
    this.#surroundings = { contact: "live", running: undefined, reader: options.reader, onChange: () => this.show() };
  }

  get isChanging(): boolean {
    return [...this.#calls].some((call) => call.isChanging);
  }

  /** Takes up the cells that this tab had sent before a reload. */
  restore(): void {
    const stored = load("sessionStorage", this.#storageKey);
    for (const { draft, requestId } of Array.isArray(stored) ? stored.map(Object) : []) {
      if (!isDraft(draft)) continue;
      if (typeof requestId === "string") this.#addOwn(draft, draft, "unlisted").requestId = requestId;
      else this.#options.takeBack(draft);
    }
    this.show();
  }

  /** Adds a call that this page is about to send. `draft` is its code, if it comes from the editor. */
  addAwaited(source: Source, draft: Draft | undefined): UnfinishedCall {
    const call = this.#addOwn(source, draft, "queued");
    call.isAwaited = true;
    this.show();
    return call;
  }

  #addOwn(source: Source, draft: Draft | undefined, phase: Phase): UnfinishedCall {
    const call = this.#add(source, phase);
    call.isOwn = true;
    call.draft = draft;
    return call;
  }

  #add(source: Source, phase: Phase): UnfinishedCall {
    const call = new UnfinishedCall(this.#options.newCell(source), phase, this.#surroundings);
    this.#calls.add(call);
    this.#view.append(call.cell.view);
    return call;
  }

  has(call: UnfinishedCall): boolean {
    return this.#calls.has(call);
  }

  /** Stops following a call. Its cell is left for the caller to finish. */
  remove(call: UnfinishedCall): void {
    this.#calls.delete(call);
    this.show();
  }

  /** Notes that a request has its answer, and removes and returns its call if that was shown here. */
  answered(requestId: string): UnfinishedCall | undefined {
    this.#answered.add(requestId);
    const call = this.#find(requestId);
    if (call) this.remove(call);
    return call;
  }

  /** Stops the cells from this tab's editor. Another tab's or client's is stopped only by its own button. */
  stopOwn(): void {
    for (const call of this.#own()) call.stop();
  }

  /** Takes in the daemon's list. */
  update({ unfinished }: SessionActivity): void {
    this.#surroundings.contact = "live";
    for (const call of this.#calls) {
      // An awaited call needs no list to learn of its end, and this one may be from before that call arrived.
      if (!call.isAwaited && call.phase !== "missing") call.phase = "unlisted";
    }
    for (const listed of unfinished.filter(({ requestId }) => !this.#answered.has(requestId))) {
      const call = this.#find(listed.requestId) ?? this.#add(listed, "waiting");
      call.requestId = listed.requestId;
      if (call.phase === "missing") this.#view.append(call.cell.view);
      if (call.phase !== "running") call.phase = listed.running ? "running" : "waiting";
      void call.stopIfWanted();
    }
    this.show();
  }

  lostContact(contact: Contact): void {
    this.#surroundings.contact = contact;
    this.show();
  }

  /**
   * Gives up on the unlisted calls. Call it once the chain is shown as far as the latest list had it. It returns the
   * cells that stay, which are this tab's own.
   */
  dropUnlisted(): Cell[] {
    const kept: Cell[] = [];
    for (const call of [...this.#calls].filter(({ phase }) => phase === "unlisted")) {
      if (call.draft) this.#options.takeBack(call.draft);
      if (call.isOwn) {
        // It is still looked for, since it may yet be on its way, or wait at another daemon.
        call.phase = "missing";
        kept.push(call.cell);
      } else {
        this.#calls.delete(call);
        call.cell.view.remove();
      }
    }
    this.show();
    return kept;
  }

  /** Brings every call's cell up to date, and keeps this tab's own for a reload. */
  show(): void {
    const running = [...this.#calls].find(({ phase }) => phase === "running");
    this.#surroundings.running = running;
    for (const call of this.#calls) call.show();
    // The running call will be the next in the chain, so it goes above those that wait.
    const first = [...this.#view.children].find((view) => !view.matches('[data-state="verified"]'));
    if (running && first !== running.cell.view) first?.before(running.cell.view);

    const own = this.#own().map(({ draft, requestId }) => ({ draft, requestId }));
    this.#options.showCanStop(own.length > 0);
    store("sessionStorage", this.#storageKey, own.length > 0 ? own : undefined);
  }

  #own(): UnfinishedCall[] {
    return [...this.#calls].filter(({ draft, phase }) => draft && phase !== "missing");
  }

  #find(requestId: string): UnfinishedCall | undefined {
    return [...this.#calls].find((call) => call.requestId === requestId);
  }
}
