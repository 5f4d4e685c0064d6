import { anthropic } from "@ai-sdk/anthropic";
import { withPictures } from "@plimsoll-sandbox/sdk/trigger";
import { locals } from "@trigger.dev/sdk";

type Model = Parameters<typeof withPictures>[0];

/** Tests put a scripted model here. Only code in the worker can set a local, so a browser cannot. */
export const modelKey = locals.create<Model>("analyst.model");

/** Keep `withPictures` if you change the provider: it is what gets charts to any model, within its limits. */
export function model(): Model {
  return withPictures(locals.get(modelKey) ?? anthropic(process.env.ANALYST_MODEL || "claude-sonnet-5-5"));
}
