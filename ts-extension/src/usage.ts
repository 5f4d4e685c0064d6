import { type Connection, protocol } from "./connection.js";
import { verify, withoutCode } from "./errors.js";
import type { Usage as PbUsage } from "./gen/plimsoll/v1/usage_pb.js";
import { onlyOptions, optionalSignal, userName } from "./validate.js";

export interface UsageFilter {
  /** Only this end user. */
  user?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** What some sessions have used. */
export interface Usage {
  /** The sessions and the bytes that are held now. */
  sessions: number;
  storedBytes: number;
  /** The calls that have a record, and the sum of their durations. Neither falls when a session ends. */
  calls: number;
  runningMs: number;
}

export interface UsageReport {
  /** All the caller's sessions, with or without a user. Fresh runs are not counted. */
  total: Usage;
  users: (Usage & { user: string })[];
}

function toUsage(usage: PbUsage | undefined): Usage {
  return {
    sessions: Number(usage?.sessions ?? 0),
    storedBytes: Number(usage?.storedBytes ?? 0),
    calls: Number(usage?.calls ?? 0),
    runningMs: Number(usage?.runningUs ?? 0) / 1000,
  };
}

export function listUsage(connection: Connection, filter: UsageFilter): Promise<UsageReport> {
  onlyOptions(filter, ["user", "signal"]);
  optionalSignal(filter.signal);
  const request = { protocol, user: userName(filter.user) };
  return withoutCode(async () => {
    const users: UsageReport["users"] = [];
    const seen = new Set<string>();
    for (;;) {
      const page = { ...request, afterUser: users.at(-1)?.user };
      const { answer } = await connection.sendWithoutCode((rpc, call) => rpc.listUsage(page, call), filter.signal);
      if (answer.users.length === 0) return { total: toUsage(answer.total), users };
      for (const usage of answer.users) {
        // Pages that did not move forward would keep this loop going for ever.
        verify(!seen.has(usage.user), "request_id", "it lists a user twice");
        seen.add(usage.user);
        users.push({ user: usage.user, ...toUsage(usage) });
      }
    }
  });
}
