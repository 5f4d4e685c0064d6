import { MockLanguageModelV3 } from "ai/test";

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/**
 * A model that follows a script, so that no account is needed. Each step lists the inputs that it gives to
 * `executeCode` in parallel. Like some real models, it numbers the calls of every step from `call_0`.
 * @param {...object[]} steps
 */
export function scriptedModel(...steps) {
  return new MockLanguageModelV3({
    async doGenerate() {
      const inputs = steps.shift();
      const calls = inputs?.map((input, index) => ({
        type: /** @type {const} */ ("tool-call"),
        toolCallId: `call_${index}`,
        toolName: "executeCode",
        input: JSON.stringify(input),
      }));
      return {
        content: calls ?? [{ type: "text", text: "Done." }],
        finishReason: { unified: calls ? "tool-calls" : "stop", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
}
