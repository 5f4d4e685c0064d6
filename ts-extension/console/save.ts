import { button, element } from "./dom.js";

/** How long the blob's URL stays valid, so that the browser has time to start the download. */
const downloadMs = 60_000;

/** Offers a guest's bytes as a download, under a type that no browser renders. */
export function save(name: string, data: Uint8Array | Blob): void {
  const link = element("a");
  const content = data instanceof Blob ? data : data.slice();
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), downloadMs);
}

export const saveButton = (name: string, data: Uint8Array) => button("Save", () => save(name, data));
