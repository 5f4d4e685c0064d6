// The top of the page: facts about the session, and alerts about the link and the daemon.

import { NotDispatchedError } from "../src/index.js";
import { button, byId, element } from "./dom.js";
import type { Handles } from "./handles.js";
import { type Link, linkCommand } from "./link.js";

const alert = byId("alert", HTMLElement);
const pasteAlert = byId("paste-alert", HTMLElement);

export function showFacts({ link, description, sender }: Handles): void {
  const facts = {
    Session: link.key,
    Provider: description.provider,
    Grants: sender.grants.join(", "),
    "Link ends": link.expiresMs && new Date(link.expiresMs).toLocaleTimeString([], { timeStyle: "short" }),
  };
  byId("facts", HTMLElement).replaceChildren(
    ...Object.entries(facts).flatMap(([name, value]) =>
      value ? element("div", "", element("dt", "", name), element("dd", "", value)) : [],
    ),
  );
}

export function showAlert(title: string, ...detail: (Node | string)[]): void {
  const parts = [element("strong", "", title), element("p", "", ...detail)];
  // A screen reader would read the same alert out again each time that it was replaced.
  const isShown = alert.textContent === parts.map((part) => part.textContent).join("");
  if (!isShown) alert.replaceChildren(...parts);
}

export function clearAlert(): void {
  alert.replaceChildren();
}

export function askForLink(title: string, key?: string): void {
  const command = element("code", "", linkCommand(key));
  showAlert(title, "Run ", command, " and paste the link that it prints into this tab's address bar.");
}

/** Shows the alert, and returns true, if the error means that this link is of no more use. */
export function alertIfEnded(error: unknown, { key }: Link): boolean {
  if (!(error instanceof NotDispatchedError)) return false;
  if (isTokenRefused(error)) {
    askForLink("This link has expired or been ended.", key);
    return true;
  }
  if (error.code === "session_not_found") {
    askForLink("This session has been closed or has expired. A new link starts an empty one.", key);
    return true;
  }
  return false;
}

/** A token that is expired, ended or damaged has no code of its own among the refusals, so its text is matched. */
export function isTokenRefused(error: unknown): boolean {
  return error instanceof NotDispatchedError && error.problem.includes("session token has expired");
}

export function showPasteProblem(problem: string): void {
  const detail = element(
    "p",
    "",
    `${problem} This tab keeps the link that it had. `,
    button("Dismiss", clearPasteProblem),
  );
  pasteAlert.replaceChildren(element("strong", "", "The pasted link does not work."), detail);
}

export function clearPasteProblem(): void {
  pasteAlert.replaceChildren();
}

/** Says something to a screen reader. */
export function announce(text: string): void {
  byId("announcer", HTMLElement).textContent = text;
}
