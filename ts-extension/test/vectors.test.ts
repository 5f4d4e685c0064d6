import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { VerificationError, verifyAnswer, verifyChain } from "../src/index.js";

type Vector<Input> = Input & { name: string; check?: string };

const vectors: {
  answers: Vector<Parameters<typeof verifyAnswer>[0]>[];
  chains: Vector<Parameters<typeof verifyChain>[0]>[];
} = JSON.parse(readFileSync(new URL("../../record/testdata/vectors.json", import.meta.url), "utf8"));

function failedCheck(verifying: Promise<void>) {
  return verifying.catch((error) => (error instanceof VerificationError && !error.cause ? error.check : error));
}

test("the vectors have good and bad cases of both kinds", () => {
  for (const cases of [vectors.answers, vectors.chains]) {
    expect(new Set(cases.map((vector) => vector.check === undefined)).size).toBe(2);
  }
});

test.for(vectors.answers)("answer: $name", async (vector) => {
  expect(await failedCheck(verifyAnswer(vector))).toBe(vector.check);
});

test.for(vectors.chains)("chain: $name", async (vector) => {
  expect(await failedCheck(verifyChain(vector))).toBe(vector.check);
});

test("a request with a mistyped floor is not verified as one with none", async () => {
  const good = vectors.answers.find((vector) => !vector.check);
  const request = { ...(good?.request as object), minimumIsolaton: "ISOLATION_VM" };
  await expect(verifyAnswer({ requestId: "", response: {}, ...good, request })).rejects.toThrow(/malformed/);
});
