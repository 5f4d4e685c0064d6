// Recognises the pictures that a model can be given, and reads their size.

/** A PNG, JPEG or GIF file. */
export interface Picture {
  mimeType: string;
  data: Uint8Array;
}

export interface PictureSize {
  width: number;
  height: number;
}

/**
 * The most pixels on a side that every model's API accepts, however many pictures a request has. A larger picture fails
 * every later request of its conversation too, because it stays in the history.
 */
const maxSide = 2000;
/** Anthropic's API accepts this many while a request has only `fewPictures`. */
const maxSideAmongFew = 8000;
export const fewPictures = 20;
/** Enough for every fixed offset that `pictureSize` reads. */
const minPictureBytes = 26;
const jpegFrameMarkers = [0xc0, 0xc1, 0xc2];

export const fitsAmongMany = ({ width, height }: PictureSize) => Math.max(width, height) <= maxSide;
export const fitsAmongFew = ({ width, height }: PictureSize) => Math.max(width, height) <= maxSideAmongFew;

/** Whether a picture can go to any model as it is. Google's take no GIF. */
export function anyModelTakes(mimeType: string, size: PictureSize): boolean {
  return mimeType !== "image/gif" && fitsAmongMany(size);
}

/**
 * Returns undefined unless the file is a picture of its type. It checks the file's signature and its end marker, which
 * catches a wrong type and a file that was cut short.
 */
export function pictureSize({ mimeType, data }: Picture): PictureSize | undefined {
  if (data.length < minPictureBytes) return undefined;
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  // A negative offset counts from the end.
  const has = (offset: number, text: string) =>
    [...text].every((char, i) => data.at(offset + i) === char.charCodeAt(0));
  const sized = (width: number, height: number) => (width > 0 && height > 0 ? { width, height } : undefined);
  if (mimeType === "image/png" && has(0, "\x89PNG\r\n\x1a\n") && has(-8, "IEND")) {
    return sized(view.getUint32(16), view.getUint32(20));
  }
  if (mimeType === "image/gif" && has(0, "GIF8") && has(-1, ";")) {
    return sized(view.getUint16(6, true), view.getUint16(8, true));
  }
  if (mimeType === "image/jpeg" && has(0, "\xff\xd8") && has(-2, "\xff\xd9")) {
    const [height, width] = jpegSides(view);
    return sized(width, height);
  }
  return undefined;
}

/** Finds a JPEG's height and width in its frame header. They are zero if there is no such header. */
function jpegSides(view: DataView): [number, number] {
  // Each segment is 0xff, a marker byte, and a length that counts itself but not those two bytes.
  let offset = 2;
  while (offset + 9 <= view.byteLength && view.getUint8(offset) === 0xff) {
    if (jpegFrameMarkers.includes(view.getUint8(offset + 1))) {
      return [view.getUint16(offset + 5), view.getUint16(offset + 7)];
    }
    offset += 2 + view.getUint16(offset + 2);
  }
  return [0, 0];
}
