import { anthropic } from "@ai-sdk/anthropic";
import { locals } from "@trigger.dev/sdk";
import type { LanguageModel } from "ai";

/** Tests put a scripted model here. Only code in the worker can set a local, so a browser cannot. */
export const modelKey = locals.create<LanguageModel>("analyst.model");

export function model(): LanguageModel {
  return locals.get(modelKey) ?? anthropic(process.env.ANALYST_MODEL || "claude-sonnet-5-5");
}
