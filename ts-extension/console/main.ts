// The console's entry: it opens the session that the page's link names, and shows it as a notebook.

import { Plimsoll, VerificationError } from "../src/index.js";
import { alertIfEnded, askForLink, clearAlert, showAlert, showFacts } from "./banner.js";
import { byId } from "./dom.js";
import { problemOf } from "./format.js";
import { type Link, takeLink } from "./link.js";
import { Notebook } from "./notebook.js";

const page = byId("console", HTMLElement);

/** Switches to a new link's token, if that link is for the open session. It returns whether it did. */
let renew = (_link: Link) => false;

async function open(link: Link): Promise<void> {
  // The URL is relative, so that it works behind a proxy that adds a path.
  const client = new Plimsoll({ url: new URL("..", location.href).href, token: () => link.token });
  const session = await client.session(link.sessionId);
  const description = await client.describe();
  showFacts(session, description, link.expiresMs);
  page.hidden = false;
  await new Notebook(session, description).open();

  renew = (next) => {
    if (next.sessionId !== link.sessionId) return false;
    link = next;
    clearAlert();
    showFacts(session, description, link.expiresMs);
    return true;
  };
}

function showOpenFailure(error: unknown): void {
  page.hidden = true;
  if (alertIfEnded(error)) return;
  const title =
    error instanceof VerificationError ? "This session failed verification" : "The session cannot be opened";
  showAlert(`${title}.`, problemOf(error));
}

// Pasting a link into this tab changes only the fragment, and so loads nothing.
addEventListener("hashchange", () => {
  const next = takeLink();
  if (next && !renew(next)) location.reload();
});

const first = takeLink();
if (first) open(first).catch(showOpenFailure);
else askForLink("The console needs a link with a session token.");
