// The top of the page: facts about the session, and an alert when the page cannot be used.

import { type Description, NotDispatchedError, type Session } from "../src/index.js";
import { byId, element } from "./dom.js";

const alert = byId("alert", HTMLElement);

export function showFacts({ grants }: Session, { provider }: Description, expiresMs: number | undefined): void {
  const facts = {
    Provider: provider,
    Grants: grants.join(", "),
    "Link ends": expiresMs && new Date(expiresMs).toLocaleTimeString([], { timeStyle: "short" }),
  };
  byId("facts", HTMLElement).replaceChildren(
    ...Object.entries(facts).flatMap(([name, value]) =>
      value ? element("div", "", element("dt", "", name), element("dd", "", value)) : [],
    ),
  );
}

export function showAlert(title: string, ...detail: (Node | string)[]): void {
  alert.replaceChildren(element("strong", "", title), element("p", "", ...detail));
}

export function clearAlert(): void {
  alert.replaceChildren();
}

export function askForLink(title: string): void {
  const command = element("code", "", "plimsoll console --session KEY");
  showAlert(title, "Run ", command, " and open the link that it prints.");
}

/** Shows the alert, and returns true, if the error means that this link is of no more use. */
export function alertIfEnded(error: unknown): boolean {
  if (!(error instanceof NotDispatchedError)) return false;
  // An expired token has no code of its own among the refusals for want of permission, so its text is matched.
  if (error.problem.includes("session token has expired")) {
    askForLink("This link has expired or been ended.");
    return true;
  }
  if (error.code === "session_not_found") {
    askForLink("This session has been closed or has expired.");
    return true;
  }
  return false;
}
