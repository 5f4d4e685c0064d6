// How the fields of a record are encoded and hashed. docs/records.md specifies it.

/** Text, a number or enum, or a flag. The caller must replace an absent value with its zero. */
export type Field = string | number | bigint | boolean;

const encoder = new TextEncoder();
const lengthBytes = 8;

export function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The plain SHA-256 of bytes, or of text as UTF-8. */
export async function hash(data: string | Uint8Array): Promise<string> {
  const bytes = typeof data === "string" ? encoder.encode(data) : data;
  return hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)));
}

/** The SHA-256 of "plimsoll/v1/<name>" and the fields, each after its length. */
export function digest(name: string, fields: readonly Field[]): Promise<string> {
  const encoded = [`plimsoll/v1/${name}`, ...fields].map(encodeField);
  const bytes = new Uint8Array(encoded.reduce((size, field) => size + lengthBytes + field.length, 0));
  const view = new DataView(bytes.buffer);
  let offset = 0;
  for (const field of encoded) {
    view.setBigUint64(offset, BigInt(field.length));
    bytes.set(field, offset + lengthBytes);
    offset += lengthBytes + field.length;
  }
  return hash(bytes);
}

/** A number is hashed as its decimal digits, and a flag as 0 or 1. */
function encodeField(field: Field): Uint8Array {
  return encoder.encode(String(typeof field === "boolean" ? Number(field) : field));
}

/** A double as a field: its eight bytes in hex. */
export function real(value: number): string {
  const view = new DataView(new ArrayBuffer(8));
  // Adding zero turns -0 into 0, because JSON may lose that sign.
  view.setFloat64(0, value + 0);
  return hex(new Uint8Array(view.buffer));
}

/** A list as fields: the number of items, and then the fields of each. */
export function list<Item>(items: readonly Item[][]): (Item | number)[] {
  return [items.length, ...items.flat()];
}
