import {
  MayHaveRunError,
  NotDispatchedError,
  type RunResult,
  type Session,
  type SessionActivity,
  type StoredCall,
  uploadFile,
  VerificationError,
} from "../src/index.js";
import { Queue } from "../src/queue.js";
import { remote } from "../src/session.js";
import { announce } from "./banner.js";
import { Cell, type Source } from "./cell.js";
import { byId } from "./dom.js";
import type { Draft } from "./drafts.js";
import { Editor } from "./editor.js";
import { FilesPanel } from "./files.js";
import type { Handles } from "./handles.js";
import { History } from "./history.js";
import { showTier } from "./load-line.js";
import { Receipts } from "./receipts.js";
import { UnfinishedCalls } from "./unfinished.js";
import type { UnfinishedCall } from "./unfinished-call.js";
import { Watcher } from "./watcher.js";

type Send = (session: Session, call: UnfinishedCall) => Promise<RunResult>;

/** Sends the page's calls, and keeps its parts in step with the session. */
export class Notebook {
  readonly #receipts = new Receipts();
  readonly #editor: Editor;
  readonly #files: FilesPanel;
  readonly #history: History;
  readonly #unfinished: UnfinishedCalls;
  readonly #watcher: Watcher;
  /** The page sends one call at a time. */
  readonly #sending = new Queue();
  #handles: Handles;
  /** The daemon's latest word on the session. */
  #activity: SessionActivity | undefined;

  constructor(handles: Handles) {
    this.#handles = handles;
    const { link, description, records } = handles;
    const { sessionId } = link;
    const reader = () => this.#handles.reader;
    const edit = (cell: Draft) => this.#editor.edit(cell);
    const newCell = (source: Source) => new Cell(source, edit);

    this.#editor = new Editor({
      sessionId,
      languages: description.languages,
      run: (draft) => this.#run(draft),
      stop: () => this.#unfinished.stopOwn(),
    });
    this.#unfinished = new UnfinishedCalls({
      sessionId,
      reader,
      newCell,
      takeBack: (draft) => this.#editor.takeBack(draft),
      showCanStop: (canStop) => this.#editor.showCanStop(canStop),
    });
    this.#history = new History({
      records,
      receipts: this.#receipts,
      reader,
      newCell,
      cellFor: (call) => this.#cellFor(call) ?? newCell(call.request),
    });
    this.#files = new FilesPanel({
      session: () => this.#handles.files,
      upload: (path, file) => this.#upload(path, file),
      onError: (error) => this.#report(error),
    });
    this.#watcher = new Watcher({
      handles: () => this.#handles,
      isEager: () => this.#unfinished.isChanging,
      onActivity: (activity) => void this.#follow(activity),
      onLostContact: (contact) => {
        this.#unfinished.lostContact(contact);
        this.#receipts.showLength(undefined);
      },
    });

    byId("earlier", HTMLElement).addEventListener("click", () => {
      this.#history.showEarlier().catch((error) => this.#report(error));
    });
    showTier(description, "by the daemon's word. No receipt yet");
    this.#unfinished.restore();
    this.#editor.focus();
    this.#editor.follow(byId("calls", HTMLElement));
    void this.#watcher.run();
  }

  /** Goes on under a new link to the same session. */
  renew(handles: Handles): void {
    this.#handles = handles;
    this.#watcher.askNow();
  }

  async #follow(activity: SessionActivity): Promise<void> {
    this.#activity = activity;
    this.#receipts.showLength(activity.sequence);
    this.#unfinished.update(activity);
    this.#files.follow(activity);
    try {
      await this.#history.catchUp(activity.sequence);
    } catch {
      // The watcher's next answer leads to another attempt, and its next failure to an alert.
      return;
    }
    if (activity !== this.#activity) return;
    for (const cell of this.#unfinished.dropUnlisted()) this.#history.addUnrecorded(cell);
  }

  /** Takes a fetched call out of the unfinished ones. It gives the cell that this page will put its own answer in. */
  #cellFor({ request, result }: StoredCall): Cell | undefined {
    if (request.language) this.#editor.suggestLanguage(request.language);
    const call = this.#unfinished.answered(result.requestId);
    if (call?.isAwaited) return call.cell;
    call?.cell.view.remove();
    return undefined;
  }

  #run(draft: Draft): Promise<void> {
    return this.#call(draft, draft, (session, call) =>
      session.run({
        ...draft,
        signal: call.signal,
        onOutput: (chunk) => this.#unfinished.has(call) && call.stream(chunk),
      }),
    );
  }

  #upload(path: string, file: File): Promise<void> {
    return this.#call({ upload: { path, size: file.size } }, undefined, (session, { signal, cell }) =>
      uploadFile(session, path, file, { signal, onProgress: (done, total) => cell.showUploaded(done, total) }),
    );
  }

  /** Adds a cell, sends its call and shows what came of it. */
  async #call(source: Source, draft: Draft | undefined, send: Send): Promise<void> {
    const call = this.#unfinished.addAwaited(source, draft);
    this.#editor.reveal();
    try {
      const result = await this.#sending.add(() => this.#send(call, send), call.signal);
      this.#unfinished.answered(result.requestId);
      call.cell.finish(result);
      await this.#history.addAnswered(call.cell, result).catch((error) => this.#report(error));
    } catch (error) {
      this.#showFailure(call, error);
    }
    announce(call.cell.ending);
    this.#watcher.askNow();
  }

  #send(call: UnfinishedCall, send: Send): Promise<RunResult> {
    const { sender } = this.#handles;
    call.phase = "sending";
    this.#unfinished.show();
    remote(sender).onSend = (requestId) => {
      call.requestId = requestId;
      this.#unfinished.show();
      this.#watcher.askNow();
    };
    return send(sender, call);
  }

  #showFailure(call: UnfinishedCall, error: unknown): void {
    call.isAwaited = false;
    this.#report(error);
    if (error instanceof MayHaveRunError) {
      // The code may still be running, so from now on the call is followed like another tab's.
      if (call.phase === "sending") call.phase = "unlisted";
      this.#unfinished.show();
      return;
    }
    const isInChain = !this.#unfinished.has(call);
    const nothingRan = error instanceof NotDispatchedError;
    if (nothingRan && call.requestId) this.#unfinished.answered(call.requestId);
    this.#unfinished.remove(call);
    call.cell.fail(error);
    if (!isInChain) this.#history.addUnrecorded(call.cell);
    if (nothingRan && call.draft) this.#editor.takeBack(call.draft);
  }

  /**
   * If the error means that the link has ended or the daemon has gone, the watcher will say so. It is not hurried,
   * because each of its answers can lead to another attempt at the request that failed.
   */
  #report(error: unknown): void {
    if (error instanceof VerificationError) this.#receipts.failed(error);
  }
}
