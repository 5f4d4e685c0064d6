// Fits the pictures of a prompt to the model that it is sent to. A tool cannot, as it is not told which that is.

import { type LanguageModelMiddleware, wrapLanguageModel } from "ai";
import { onlyOptions, refuseUnless } from "../validate.js";
import { type Prompt, withinLimits, withPicturesAfterResults } from "./prompt.js";

export interface PictureOptions {
  /**
   * The most pictures that a request has. Older ones are replaced by a note. Default: 100, which is Anthropic's limit.
   * Give 0 for a model that takes none.
   */
  maxPictures?: number | undefined;
}

type Model = Parameters<typeof wrapLanguageModel>[0]["model"];

/** The providers whose API is known to take a picture inside a tool's result. Others may send it as JSON text. */
const takePicturesInResults = ["anthropic.messages", "openai.responses", "google.generative-ai"];

/**
 * Wraps a model so that it sees the pictures in tools' results whatever its provider, and never gets them as base64
 * text. It also keeps each request within the providers' limits. The chat's messages are not changed.
 */
export function withPictures(model: Model, options: PictureOptions = {}): ReturnType<typeof wrapLanguageModel> {
  onlyOptions(options, ["maxPictures"]);
  refuseUnless(typeof model === "object", 'the model must be an object: for an ID, use gateway("provider/model")');
  const { maxPictures = 100 } = options;
  refuseUnless(Number.isInteger(maxPictures) && maxPictures >= 0, "maxPictures must be a whole number, from 0");
  const middleware: LanguageModelMiddleware = {
    specificationVersion: "v3",
    async transformParams({ params }) {
      const limited = withinLimits(params.prompt as Prompt, maxPictures);
      const prompt = takePicturesInResults.includes(model.provider) ? limited : withPicturesAfterResults(limited);
      return { ...params, prompt: prompt as typeof params.prompt };
    },
  };
  return wrapLanguageModel({ model, middleware });
}
