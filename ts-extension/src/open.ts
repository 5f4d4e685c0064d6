// Opens, rejoins and lists sessions, and checks the daemon's answers.

import { Access, accessOptionNames, refuseOtherAttributes } from "./access.js";
import { Chain } from "./chain.js";
import { type Connection, protocol } from "./connection.js";
import { toSessionInfo } from "./convert.js";
import { verify, withoutCode } from "./errors.js";
import type { OpenSessionResponse } from "./gen/plimsoll/v1/session_pb.js";
import { encodeKey } from "./key.js";
import { checkRequestId, checkTier } from "./record/verify.js";
import { getSession, RemoteSession } from "./session.js";
import type { RejoinOptions, Session, SessionFilter, SessionInfo, UserSessionOptions } from "./types.js";
import {
  floorOf,
  onlyOptions,
  optionalCheckpoint,
  optionalFlag,
  optionalSignal,
  userName,
  wellFormed,
} from "./validate.js";

export async function openSession(connection: Connection, options: UserSessionOptions): Promise<Session> {
  onlyOptions(options, [
    "key",
    "user",
    "minimumIsolation",
    ...accessOptionNames,
    "widenGrants",
    "checkpoint",
    "signal",
  ]);
  const { signal } = options;
  optionalSignal(signal);
  const key = options.key === undefined ? "" : encodeKey(options.key);
  const user = userName(options.user);
  const floor = floorOf(options.minimumIsolation);
  const access = new Access(options, user !== "");
  const widenGrants = optionalFlag("widenGrants", options.widenGrants);
  const checkpoint = optionalCheckpoint(options.checkpoint);

  const asker = { user, context: undefined, signal };
  const [grants, attributes] = await Promise.all([access.grants(asker), access.attributes(asker)]);
  const request = { protocol, key, user, attributes, minimumIsolation: floor, grants, widenGrants };
  const { requestId, answer } = await connection.sendWithoutCode((rpc, call) => rpc.openSession(request, call), signal);
  return withoutCode(async () => {
    checkRequestId(answer, requestId);
    // With an empty ID, every call would run outside a session.
    verify(answer.sessionId, "chain", "it names no session");
    checkTier(answer.isolation, floor);
    verify(answer.minimumIsolation >= floor, "isolation", "the session's floor is below the one that was asked for");
    checkGrants(answer, grants ?? []);
    // On the wire, having no attributes looks the same as not asking.
    refuseOtherAttributes(answer.attributes, attributes);
    const chain = new Chain(connection, answer.sessionId);
    await chain.rejoin(answer.head, checkpoint, signal);
    return new RemoteSession(connection, chain, { ...answer, defaultGrants: grants ?? answer.grants, user, access });
  });
}

function checkGrants({ created, grants }: OpenSessionResponse, asked: string[]): void {
  verify(
    asked.every((name) => grants.includes(name)),
    "grants",
    "the session lacks a grant that was asked for",
  );
  // Another client may have given a rejoined session more.
  verify(
    !created || grants.every((name) => asked.includes(name)),
    "grants",
    "the new session has a grant that was not asked for",
  );
}

export function rejoinSession(connection: Connection, id: string, options: RejoinOptions): Promise<Session> {
  onlyOptions(options, ["checkpoint", "signal"]);
  const { signal } = options;
  optionalSignal(signal);
  const checkpoint = optionalCheckpoint(options.checkpoint);
  return withoutCode(async () => {
    const { session, latest } = await getSession(connection, wellFormed("id", id), signal);
    // GetSession does not give the tier.
    const described = await connection.sendWithoutCode((rpc, call) => rpc.describe({ protocol }, call), signal);
    const { isolation, grants } = described.answer;
    const needCredentials = grants.filter((grant) => grant.credentialFromRequest).map(({ name }) => name);
    checkTier(isolation, 0);
    const chain = new Chain(connection, id, session.origin);
    await chain.rejoin(latest, checkpoint, signal);
    return new RemoteSession(connection, chain, {
      ...session,
      isolation,
      created: false,
      defaultGrants: session.grants,
      needCredentials,
    });
  });
}

export function listSessions(connection: Connection, filter: SessionFilter): Promise<SessionInfo[]> {
  onlyOptions(filter, ["key", "user", "signal"]);
  optionalSignal(filter.signal);
  const key = filter.key === undefined ? "" : encodeKey(filter.key);
  const request = { protocol, key, user: userName(filter.user) };
  return withoutCode(async () => {
    const all: SessionInfo[] = [];
    for (;;) {
      const page = { ...request, afterSessionId: all.at(-1)?.id };
      const { answer } = await connection.sendWithoutCode((rpc, call) => rpc.listSessions(page, call), filter.signal);
      if (answer.sessions.length === 0) return all;
      for (const session of answer.sessions) {
        // Pages that did not move forward would keep this loop going for ever.
        verify(session.sessionId > (all.at(-1)?.id ?? ""), "request_id", "its sessions are out of order");
        all.push(toSessionInfo(session));
      }
    }
  });
}
