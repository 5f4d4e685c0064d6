/**
 * The most pixels on a side that models' APIs accept. They refuse a larger picture, and then every later request of
 * its conversation, because the picture stays in the history.
 */
const maxSide = 8000;
/** Enough for every fixed offset that `isImage` reads. */
const minImageBytes = 26;
const jpegFrameMarkers = [0xc0, 0xc1, 0xc2];

/**
 * Whether a display is a picture that a model's API will accept. It checks the file's signature, its end marker and
 * its size, which catches a wrong type and a file that was cut short.
 */
export function isImage(mimeType: string, data: Uint8Array): boolean {
  if (data.length < minImageBytes) return false;
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  // A negative offset counts from the end.
  const has = (offset: number, text: string) =>
    [...text].every((char, i) => data.at(offset + i) === char.charCodeAt(0));
  const fits = (...sides: number[]) => sides.every((side) => side > 0 && side <= maxSide);
  switch (mimeType) {
    case "image/png":
      return has(0, "\x89PNG\r\n\x1a\n") && has(-8, "IEND") && fits(view.getUint32(16), view.getUint32(20));
    case "image/gif":
      return has(0, "GIF8") && has(-1, ";") && fits(view.getUint16(6, true), view.getUint16(8, true));
    case "image/jpeg":
      return has(0, "\xff\xd8") && has(-2, "\xff\xd9") && fits(...jpegSides(view));
    default:
      return false;
  }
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
