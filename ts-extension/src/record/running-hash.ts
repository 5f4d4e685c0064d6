// SHA-256 (FIPS 180-4) of data that comes in pieces. WebCrypto hashes only a whole buffer, and keeping a live stream
// for it would let a guest that prints without end fill the client's memory.

import { hex } from "./digest.js";

const primes: number[] = [];
for (let n = 2; primes.length < 64; n++) {
  if (primes.every((prime) => n % prime !== 0)) primes.push(n);
}
const fractionBits = (root: number) => (root % 1) * 2 ** 32;
const roundConstants = Int32Array.from(primes, (prime) => fractionBits(Math.cbrt(prime)));
const initialState = Int32Array.from(primes.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));
const schedule = new Int32Array(64);

const rotate = (word: number, bits: number) => (word >>> bits) | (word << (32 - bits));
const at = (words: Int32Array, index: number) => words[index] as number;

export class RunningHash {
  /** How many bytes have been added. */
  length = 0;
  readonly #state = initialState.slice();
  readonly #block = new Uint8Array(64);
  readonly #view = new DataView(this.#block.buffer);

  add(bytes: Uint8Array): void {
    for (let offset = 0; offset < bytes.length; ) {
      const filled = this.length % 64;
      const piece = bytes.subarray(offset, offset + 64 - filled);
      this.#block.set(piece, filled);
      offset += piece.length;
      this.length += piece.length;
      if (this.length % 64 === 0) this.#compress();
    }
  }

  /** The hash of what has been added so far. */
  sum(): string {
    const padding = new Uint8Array(64 - ((this.length + 8) % 64) + 8);
    padding[0] = 0x80;
    new DataView(padding.buffer).setBigUint64(padding.length - 8, BigInt(this.length) * 8n);

    const copy = new RunningHash();
    copy.length = this.length;
    copy.#state.set(this.#state);
    copy.#block.set(this.#block);
    copy.add(padding);

    const sum = new DataView(new ArrayBuffer(32));
    for (const [index, word] of copy.#state.entries()) sum.setInt32(4 * index, word);
    return hex(new Uint8Array(sum.buffer));
  }

  #compress(): void {
    for (let i = 0; i < 16; i++) schedule[i] = this.#view.getInt32(4 * i);
    for (let i = 16; i < 64; i++) {
      const x = at(schedule, i - 15);
      const y = at(schedule, i - 2);
      const sigma0 = rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3);
      const sigma1 = rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10);
      schedule[i] = at(schedule, i - 16) + sigma0 + at(schedule, i - 7) + sigma1;
    }
    const state = this.#state;
    let [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0] = state;
    for (let i = 0; i < 64; i++) {
      const choice = (e & f) ^ (~e & g);
      const majority = (a & b) ^ (a & c) ^ (b & c);
      const t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + at(roundConstants, i) + at(schedule, i);
      const t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
      h = g;
      g = f;
      f = e;
      e = (d + t1) | 0;
      d = c;
      c = b;
      b = a;
      a = (t1 + t2) | 0;
    }
    state.set([a, b, c, d, e, f, g, h].map((word, index) => word + at(state, index)));
  }
}
