// Opens the session that a link names.

import { type Description, Plimsoll, type RunRecord, type Session } from "../src/index.js";
import { daemonUrl, type Link } from "./link.js";

/**
 * The page's handles on its session, all under one link. A handle sends one request at a time, so each kind of work
 * that can wait long has its own.
 */
export interface Handles {
  link: Link;
  description: Description;
  /** Asks what the session is doing, fetches past calls and stops running ones. None of that waits for a cell. */
  reader: Session;
  /** Sends the page's own calls. */
  sender: Session;
  /** Lists and reads files, which waits at the daemon for any call that is running. */
  files: Session;
  /** The chain as it was when the link was opened. */
  records: RunRecord[];
}

/** The reader soon gives up on a daemon that is down, so that the page can say so. */
const readerReconnectMs = 500;

export async function openHandles(link: Link): Promise<Handles> {
  const settings = { url: daemonUrl, token: link.token };
  const impatient = new Plimsoll({ ...settings, reconnectMs: readerReconnectMs });
  const reader = await impatient.session(link.sessionId);
  const records = await reader.records();
  // From the checkpoint, the other handles need not check the whole chain again.
  const client = new Plimsoll(settings);
  const rejoin = () => client.session(link.sessionId, { checkpoint: records.at(-1) });
  const [description, sender, files] = await Promise.all([client.describe(), rejoin(), rejoin()]);
  return { link, description, reader, sender, files, records };
}
