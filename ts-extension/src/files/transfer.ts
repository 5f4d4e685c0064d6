// What uploads and downloads have in common.

import { onlyOptions, optionalFunction, optionalSignal } from "../validate.js";

/** Small enough for a slow link to send within a proxy's patience, and large enough that round trips do not matter. */
export const partBytes = 4 * 2 ** 20;

export interface TransferOptions {
  /** Stops the transfer. A later upload of the same content goes on from there. */
  signal?: AbortSignal | undefined;
  /** Called after each part, with the bytes that have arrived and the file's size. */
  onProgress?: ((done: number, total: number) => void) | undefined;
}

export function checkTransferOptions(options: TransferOptions): void {
  onlyOptions(options, ["signal", "onProgress"]);
  optionalSignal(options.signal);
  optionalFunction("onProgress", options.onProgress);
}
