// The console's entry: it opens the session that the page's link names, and shows it as a notebook.

import { VerificationError } from "../src/index.js";
import { Queue } from "../src/queue.js";
import {
  alertIfEnded,
  askForLink,
  clearAlert,
  clearPasteProblem,
  isTokenRefused,
  showAlert,
  showFacts,
  showPasteProblem,
} from "./banner.js";
import { byId } from "./dom.js";
import { problemOf } from "./format.js";
import { type Handles, openHandles } from "./handles.js";
import { keepLink, keptLink, type Link, parseLink, takeFragment } from "./link.js";
import { Notebook } from "./notebook.js";

let open: { sessionId: string; notebook: Notebook } | undefined;

/** Switches the page to a link that has been shown to work. */
function use(handles: Handles): void {
  const { link } = handles;
  keepLink(link);
  if (open && open.sessionId !== link.sessionId) {
    // The link goes back into the address, in case the browser's storage is blocked.
    history.replaceState(null, "", `#${link.fragment}`);
    location.reload();
    return;
  }
  clearAlert();
  showFacts(handles);
  byId("console", HTMLElement).hidden = false;
  if (open) open.notebook.renew(handles);
  else open = { sessionId: link.sessionId, notebook: new Notebook(handles) };
}

/** Opens a link when the tab has no other to fall back on. */
async function openOnly(link: Link | undefined): Promise<void> {
  if (!link) return askForLink("The console needs a link with a session token. This one may have been cut off.");
  try {
    use(await openHandles(link));
  } catch (error) {
    if (alertIfEnded(error, link)) return;
    const title =
      error instanceof VerificationError ? "This session failed verification" : "The session cannot be opened";
    showAlert(`${title}.`, problemOf(error));
    // A reload then tries again.
    keepLink(link);
  }
}

/** Tries a link before it takes the place of the tab's own, and returns whether it has. */
async function tryPasted(link: Link | undefined): Promise<boolean> {
  clearPasteProblem();
  if (!link) {
    showPasteProblem("It has no session token, so it may have been cut off.");
    return false;
  }
  try {
    use(await openHandles(link));
    return true;
  } catch (error) {
    showPasteProblem(isTokenRefused(error) ? "It was cut off, or has expired." : `It failed: ${problemOf(error)}.`);
    return false;
  }
}

async function follow(fragment: string): Promise<void> {
  const kept = keptLink();
  if (!open && !kept) return openOnly(parseLink(fragment));
  const isReplaced = fragment !== "" && (await tryPasted(parseLink(fragment)));
  if (!isReplaced && !open) await openOnly(kept);
}

/** Links are tried one at a time, so that the last to be pasted is the one that stays. */
const links = new Queue();

function takeLink(): void {
  const fragment = takeFragment();
  void links.add(() => follow(fragment));
}

// Pasting a link into this tab changes only the fragment, and so loads nothing.
addEventListener("hashchange", takeLink);
takeLink();
