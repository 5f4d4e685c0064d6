import { createHash, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { RunningHash } from "../src/record/running-hash.js";

test("the running hash is SHA-256 at every length, however the data is split", () => {
  for (const step of [1, 7, 64, 150]) {
    const data = randomBytes(300 * step);
    const running = new RunningHash();
    for (let end = 0; end <= data.length; end += step) {
      expect(running.sum()).toBe(createHash("sha256").update(data.subarray(0, end)).digest("hex"));
      running.add(data.subarray(end, end + step));
    }
  }
});
