// Asks the user before an added file would replace one of the same name.

import { freeName } from "../src/trigger/file-name.js";
import { byId, element } from "./dom.js";

/** Gives the path to write a file to, or undefined if the user would rather not add it. */
export async function chooseName(name: string, taken: ReadonlySet<string>): Promise<string | undefined> {
  if (!taken.has(name)) return name;
  const other = freeName(name, taken);
  byId("clash-question", HTMLElement).replaceChildren(
    "The session already has ",
    element("code", "", name),
    ". If you keep both, the new file is saved as ",
    element("code", "", other),
    ".",
  );
  const dialog = byId("clash", HTMLDialogElement);
  // Escape closes a dialog and leaves the last answer in place.
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue === "replace") return name;
  return dialog.returnValue === "both" ? other : undefined;
}
