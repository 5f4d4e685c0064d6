/** Text, a number or enum, or a flag. Absent values are the caller's to replace with their zero. */
export type Field = string | number | bigint | boolean;

const encoder = new TextEncoder();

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
  const parts = [`plimsoll/v1/${name}`, ...fields].map((field) =>
    encoder.encode(String(typeof field === "boolean" ? Number(field) : field)),
  );
  const bytes = new Uint8Array(parts.reduce((size, part) => size + 8 + part.length, 0));
  const view = new DataView(bytes.buffer);
  let offset = 0;
  for (const part of parts) {
    view.setBigUint64(offset, BigInt(part.length));
    bytes.set(part, offset + 8);
    offset += 8 + part.length;
  }
  return hash(bytes);
}

/** A double as a field. There is one zero, since JSON may lose its sign. */
export function real(value: number): string {
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, value + 0);
  return hex(new Uint8Array(view.buffer));
}

export function list<Item>(items: readonly Item[][]): (Item | number)[] {
  return [items.length, ...items.flat()];
}
