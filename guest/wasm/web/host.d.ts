// The functions of providers/wasm/internal/web. No argument may pass 1 MiB.

export function encodeUTF8(text: string): Uint8Array<ArrayBuffer>;
export function lengthUTF8(text: string): number;
export function isUTF8(bytes: Uint8Array): boolean;
/** Replaces what is not UTF-8 as the Encoding Standard says, and keeps a byte order mark. */
export function decodeUTF8(bytes: Uint8Array): string;
export function encodeLatin1(text: string): Uint8Array<ArrayBuffer>;
export function decodeLatin1(bytes: Uint8Array): string;
/** The name of the encoding that has this label, or "". */
export function encodingName(label: string): string;
/** `held` is the bytes that must go before the next piece. */
export function decodePiece(encoding: string, bytes: Uint8Array): { text: string; held: number[] };
export function decodeLast(encoding: string, bytes: Uint8Array): { text: string; held: number[] };
export function compareBytes(a: Uint8Array, b: Uint8Array): number;
/** Returns the state after data. No state starts a hash. */
export function hashUpdate(name: string, state: Uint8Array | undefined, data: Uint8Array): Uint8Array<ArrayBuffer>;
export function hashDigest(name: string, state: Uint8Array | undefined, data?: Uint8Array): Uint8Array<ArrayBuffer>;
export function pbkdf2(
  name: string,
  password: Uint8Array,
  salt: Uint8Array,
  iterations: number,
  length: number,
): Uint8Array<ArrayBuffer>;

export type URLPart =
  | "protocol"
  | "username"
  | "password"
  | "host"
  | "hostname"
  | "port"
  | "pathname"
  | "search"
  | "hash";
export type URLParts = Record<URLPart | "href", string>;
/** Returns undefined if input is not a URL. An empty base is none. */
export function parseURL(input: string, base?: string): URLParts | undefined;
export function updateURL(href: string, part: URLPart, value: string): URLParts | undefined;
