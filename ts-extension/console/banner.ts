// What concerns the whole page: the session's facts, and the reason why it cannot go on.

import { type Description, NotDispatchedError, type Session } from "../src/index.js";
import { element, part } from "./dom.js";

const alert = part("alert", HTMLElement);

export function showFacts({ grants }: Session, { provider }: Description, expiresMs: number | undefined): void {
  const facts = {
    Provider: provider,
    Grants: grants.join(", "),
    "Link ends": expiresMs && new Date(expiresMs).toLocaleTimeString([], { timeStyle: "short" }),
  };
  part("facts", HTMLElement).replaceChildren(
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
  // The refusal has no code that tells it from others for want of permission.
  if (error.problem.includes("session token has expired")) askForLink("This link has expired or been ended.");
  else if (error.code === "session_not_found") askForLink("This session has been closed or has expired.");
  else return false;
  return true;
}
