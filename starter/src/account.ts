// What the model's code may do in your API, as the chat's verified user. grants.yaml is the daemon's side of it.

import type { AccessOptions } from "@plimsoll-sandbox/sdk";

interface Account {
  tenant: string;
  /** A short-lived token for your API, with this user's rights. */
  token: string;
}

/** Each function is asked at every call, so a token can be renewed and a user can be shut out in mid-chat. */
export const access = {
  grants: () => (process.env.ACCOUNTS_URL ? ["app"] : []),
  async attributes(user): Promise<Record<string, string>> {
    const account = await accountOf(user);
    return account ? { tenant: account.tenant } : {};
  },
  credentials: async (user) => ({ app: (await accountOf(user))?.token }),
} satisfies AccessOptions<unknown>;

/** Asks your server about a user. If the agent can read your database, do that here in its place. */
async function accountOf(user: string): Promise<Account | undefined> {
  const { ACCOUNTS_URL, ACCOUNTS_TOKEN } = process.env;
  if (!ACCOUNTS_URL) return undefined;
  const url = new URL(ACCOUNTS_URL);
  url.searchParams.set("user", user);
  const response = await fetch(url, {
    headers: { authorization: `Bearer ${ACCOUNTS_TOKEN}` },
    signal: AbortSignal.timeout(10_000),
  });
  if (!response.ok) throw new Error(`ACCOUNTS_URL answered ${response.status}.`);
  return (await response.json()) as Account;
}
