// What an end user may do. Each part can be a function of the user, which is asked at each call.

import { abortedBeforeSending, NotDispatchedError } from "./errors.js";
import { grantNames, refuseUnless, textRecord } from "./validate.js";

/** Facts about an end user, such as `{ tenant: "acme" }`, that a grant can bind. */
export type Attributes = Readonly<Record<string, string>>;

/** An end user's secrets, by the name of the grant that each is for. One that is undefined is left out. */
export type Credentials = Readonly<Record<string, string | undefined>>;

/** A value, or a function that gives it for the verified user. If the function throws, nothing runs. */
export type ForUser<T, Context = undefined> = T | ((user: string, context: Context) => T | Promise<T>);

/** The model can set none of these. A function needs the option `user`. */
export interface AccessOptions<Context = undefined> {
  /** The APIs that the code may call. One that the session was not opened with needs `widenGrants`. */
  grants?: ForUser<readonly string[], Context> | undefined;
  /** They are fixed when the session opens. If they differ later, nothing runs. */
  attributes?: ForUser<Attributes, Context> | undefined;
  /** For the grants that take a credential from the request. The daemon never stores or logs them. */
  credentials?: ForUser<Credentials, Context> | undefined;
}

export const accessOptionNames = ["grants", "attributes", "credentials"] as const;

/** Whom a call is for. */
export interface Asker<Context> {
  user: string | undefined;
  context: Context;
  signal?: AbortSignal | undefined;
}

type Texts = Record<string, string>;

/** Holds the three options, and checks each value that they give. */
export class Access<Context> {
  readonly #grants: ForUser<string[] | undefined, Context>;
  readonly #attributes: ForUser<Texts | undefined, Context>;
  readonly #credentials: ForUser<Texts | undefined, Context>;

  /** A fixed value is checked and copied now. */
  constructor({ grants, attributes, credentials }: AccessOptions<Context>, hasUser: boolean) {
    const functions = [grants, attributes, credentials].filter((option) => typeof option === "function");
    refuseUnless(
      hasUser || functions.length === 0,
      "grants, attributes and credentials can be functions only with a user",
    );
    this.#grants = checked("grants", grants, grantNames);
    this.#attributes = checked("attributes", attributes, (value) => textRecord("attributes", value));
    this.#credentials = checked("credentials", credentials, credentialsOf);
  }

  /** The grants, unless they depend on the user. */
  get fixedGrants(): string[] | undefined {
    return typeof this.#grants === "function" ? undefined : (this.#grants ?? []);
  }

  grants(asker: Asker<Context>): Promise<string[] | undefined> {
    return ask(this.#grants, asker);
  }

  attributes(asker: Asker<Context>): Promise<Texts | undefined> {
    return ask(this.#attributes, asker);
  }

  /**
   * Leaves out the credentials of those of a session's grants that a call does not name. Any other name is kept, so
   * that the daemon refuses a misspelt one.
   */
  async credentials(asker: Asker<Context>, grants: { call: readonly string[]; session: readonly string[] }) {
    const all = Object.entries((await ask(this.#credentials, asker)) ?? {});
    return Object.fromEntries(all.filter(([name]) => grants.call.includes(name) || !grants.session.includes(name)));
  }
}

export function credentialsOf(value: unknown): Texts {
  return textRecord("credentials", value, { optional: true });
}

export function sameAttributes(a: Attributes, b: Attributes): boolean {
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((name) => Object.hasOwn(b, name) && a[name] === b[name]);
}

export function refuseOtherAttributes(has: Attributes, asked: Attributes | undefined): void {
  if (asked === undefined || sameAttributes(has, asked)) return;
  const problem = "the session was opened with other attributes, and they cannot change: use another key";
  throw new NotDispatchedError("permission", problem);
}

/** Returns an option whose value, or whose function's, has been through `check`. */
function checked<T, Context>(
  name: string,
  option: ForUser<unknown, Context>,
  check: (value: unknown) => T,
): ForUser<T | undefined, Context> {
  if (typeof option !== "function") return option === undefined ? undefined : check(option);
  return async (user, context) => {
    let value: unknown;
    try {
      value = await option(user, context);
    } catch (cause) {
      // The message of what was thrown would reach the model, and could hold a secret.
      throw new NotDispatchedError("permission", `the application's ${name} function failed`, { cause });
    }
    // To take this for "no option" would let the user go on with what the session already has.
    refuseUnless(value !== undefined, `the application's ${name} function gave nothing`);
    return check(value);
  };
}

/** Gives an option's value. A function that hangs does not keep an aborted call waiting. */
async function ask<T extends object | undefined, Context>(
  option: ForUser<T, Context>,
  { user = "", context, signal }: Asker<Context>,
): Promise<T> {
  if (typeof option !== "function") return option;
  if (signal?.aborted) throw abortedBeforeSending(signal);
  return new Promise((resolve, reject) => {
    const onAbort = () => signal && reject(abortedBeforeSending(signal));
    signal?.addEventListener("abort", onAbort);
    Promise.resolve(option(user, context))
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", onAbort));
  });
}
