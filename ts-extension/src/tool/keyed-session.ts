import { type Attributes, sameAttributes } from "../access.js";
import { isSessionGone, NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import { Queue } from "../queue.js";
import type { Session, SessionKey } from "../types.js";
import * as wording from "../wording.gen.js";
import type { ToolSettings } from "./options.js";
import { UnseenCalls } from "./unseen.js";

interface OpenSession {
  session: Session;
  unseen: UnseenCalls;
  attributes: Attributes;
}

/** What a task gets in its turn. `grants` are those that the user has now. */
export type Turn = OpenSession & { grants: string[] };

/** A conversation's session. It opens at the first call, and opens again if it has expired or its user's access has changed. */
export class KeyedSession<Context> {
  readonly #settings: ToolSettings<Context>;
  readonly #key: SessionKey;
  readonly #user: string | undefined;
  /** Makes parallel calls open one session, and keep their order when it has to be opened again. */
  readonly #queue = new Queue();
  #open: OpenSession | undefined;

  constructor(settings: ToolSettings<Context>, key: SessionKey, user: string | undefined) {
    this.#settings = settings;
    this.#key = key;
    this.#user = user;
  }

  /** Runs a task after those ahead of it. If the session turns out to be gone, the task runs again in a new one. */
  inTurn<T>(context: Context, signal: AbortSignal | undefined, task: (turn: Turn) => Promise<T>): Promise<T> {
    const { client, minimumIsolation, access, widenGrants } = this.#settings;
    const attempt = async () => {
      const asker = { user: this.#user, context, signal };
      const [grants = [], attributes] = await Promise.all([access.grants(asker), access.attributes(asker)]);
      const known = this.#open;
      // If the user's access has changed, opening the session again widens it or gives the refusal.
      const hasGrants = grants.every((name) => known?.session.grants.includes(name));
      if (known && hasGrants && sameAttributes(known.attributes, attributes ?? {})) {
        try {
          return await task({ ...known, grants });
        } catch (error) {
          if (!isSessionGone(error)) throw error;
          this.#open = undefined;
        }
      }
      const session = await client.openSession({
        key: this.#key,
        user: this.#user,
        attributes,
        minimumIsolation,
        grants,
        widenGrants,
        signal,
      });
      const unseen = known && session.id === known.session.id ? known.unseen : new UnseenCalls(session);
      this.#open = { session, unseen, attributes: attributes ?? {} };
      return task({ ...this.#open, grants });
    };
    return this.#queue.add(attempt, signal).catch((error) => {
      throw this.#withAdvice(error);
    });
  }

  /** Adds what the developer can do about it to a refusal for want of isolation. Other errors are unchanged. */
  #withAdvice(error: unknown): unknown {
    if (!(error instanceof NotDispatchedError) || error.reason !== "isolation") return error;
    const floor = this.#settings.minimumIsolation;
    const sentences = [`${error.problem.replace(/\.$/, "")}.`, wording.meetFloor];
    // If this tool's floor is already the lowest, the floor that was missed is the operator's or the session's.
    if (floor !== "process") sentences.push(fill(wording.sdkLowerFloor, { floor }));
    return new NotDispatchedError("isolation", sentences.join(" "));
  }
}
