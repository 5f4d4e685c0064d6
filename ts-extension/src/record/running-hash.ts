// Version 2 of this package needs Node 20.19, and ours supports every Node 20.
import { sha256 } from "@noble/hashes/sha2.js";
import { hex } from "./digest.js";

/**
 * The SHA-256 of data that arrives in pieces. WebCrypto hashes only a whole buffer, and keeping a live stream for it
 * would let a guest that prints without end fill the client's memory.
 */
export class RunningHash {
  /** How many bytes have been added. */
  length = 0;
  readonly #hash = sha256.create();

  add(bytes: Uint8Array): void {
    this.#hash.update(bytes);
    this.length += bytes.length;
  }

  /** Returns the hash of what has been added so far, in hex. More can be added afterwards. */
  sum(): string {
    return hex(this.#hash.clone().digest());
  }
}
