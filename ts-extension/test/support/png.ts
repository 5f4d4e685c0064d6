import { createHash } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";

/** A grey PNG of stripes, or with `noisy` one that cannot be compressed. Each seed gives another. */
export function png(width: number, height: number, { seed = 0, noisy = false } = {}): Buffer {
  const size = (width + 1) * height;
  const rows = noisy ? createHash("shake128", { outputLength: size }).update(`${seed}`).digest() : Buffer.alloc(size);
  for (let y = 0; y < height; y++) {
    if (!noisy) rows.fill((y * 8 + seed) % 256, y * (width + 1), (y + 1) * (width + 1));
    rows[y * (width + 1)] = 0; // The row's filter.
  }
  const header = Buffer.concat([uint32(width), uint32(height), Buffer.of(8, 0, 0, 0, 0)]);
  const signature = Buffer.from("89504e470d0a1a0a", "hex");
  return Buffer.concat([signature, chunk("IHDR", header), chunk("IDAT", deflateSync(rows)), chunk("IEND")]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type: string, data: Buffer = Buffer.of()): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}

/** A cell that displays a picture. */
export const showing = (picture: Buffer) =>
  `display(Buffer.from("${picture.toString("base64")}", "base64"), "image/png")`;
