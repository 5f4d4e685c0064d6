// Has the daemon scale a picture. A decoder in this process would let a crafted file stall the application, or use up
// its memory.

import { type Connection, neverRetry, protocol } from "../connection.js";
import { verify, withoutCode } from "../errors.js";
import { onlyOptions, optionalSignal, refuseUnless, userName } from "../validate.js";
import { anyModelTakes, type Picture, pictureSize } from "./size.js";

export interface ScalePictureOptions {
  /** The end user whose share of the daemon it uses. */
  user?: string | undefined;
  signal?: AbortSignal | undefined;
}

export function scalePicture(connection: Connection, data: Uint8Array, options: ScalePictureOptions): Promise<Picture> {
  refuseUnless(data instanceof Uint8Array, "the picture must be a Uint8Array");
  onlyOptions(options, ["user", "signal"]);
  optionalSignal(options.signal);
  const request = { protocol, data, user: userName(options.user) };
  return withoutCode(async () => {
    const { answer } = await connection.sendWithoutCode(
      (rpc, call) => rpc.scalePicture(request, call),
      options.signal,
      neverRetry,
    );
    const copy = { mimeType: answer.mimeType, data: answer.data };
    const size = pictureSize(copy);
    verify(size !== undefined && anyModelTakes(copy.mimeType, size), "output", "it is not a picture that models take");
    return copy;
  });
}
