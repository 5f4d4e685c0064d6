// What a model sees. internal/cli/mcptool/golden_test.go runs the same cases on the MCP tool.

import { expect, test } from "vitest";
import { descriptionFor, floorRefusal, golden, seenIn, sentFor } from "./support/golden.js";

test.each(golden.guides)("the description of $name", async (guide) => {
  expect(await descriptionFor(guide)).toEqual(
    guide.sees.map((line) => line.replace("{{handOver}}", golden.handOver.sdk)),
  );
});

test.each(golden.inputs)("the input $code", async ({ runs, as, defaultLanguage, ...input }) => {
  expect(await sentFor(input, defaultLanguage)).toEqual({ runs, as });
});

test.each(golden.results)("the result of $name", async ({ result, maxOutputBytes, sees, images }) => {
  const [seen] = await seenIn([{ code: "", result }], maxOutputBytes);
  expect(seen?.json).toEqual(sees);
  expect(seen?.images).toHaveLength(images);
});

test.each(golden.conversations)("the notices when $name", async ({ calls }) => {
  const seen = await seenIn(calls);
  for (const [index, { stopped, notice, error }] of calls.entries()) {
    if (error) expect(seen[index]?.json.error).toBe(error);
    if (!stopped) expect(seen[index]?.json.notice, `call ${index + 1}`).toBe(notice);
  }
});

test.each(golden.floorRefusals)("the refusal at the floor $floor", async ({ floor, problem, sdk }) => {
  expect(await floorRefusal(floor, problem)).toBe(sdk);
});
