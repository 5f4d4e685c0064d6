import type { Plimsoll } from "../client.js";
import type { ScalePictureOptions } from "./scale.js";
import type { Picture } from "./size.js";

/** Makes a picture's copy for the model. It gives undefined if it cannot, and the chat goes on without. */
export type Scaler = (data: Uint8Array) => Promise<Picture | undefined>;

/** How long a model's step waits for all its copies. */
const timeoutMs = 20_000;

/** Returns a scaler for one step. */
export function scalerFor(client: Plimsoll, { user, signal }: ScalePictureOptions = {}): Scaler {
  let deadline: AbortSignal | undefined;
  return async (data) => {
    if (signal?.aborted) return undefined;
    deadline ??= AbortSignal.timeout(timeoutMs);
    return client.scalePicture(data, { user, signal: deadline }).catch(() => undefined);
  };
}
