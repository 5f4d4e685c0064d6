import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/**
 * A model that follows a script, so that no account is needed. Each step lists the inputs that it gives to
 * `executeCode` or `resumeCode` in parallel, and after the last it says "Done." Like some real models, it numbers the calls of every step
 * from `call_0`. More steps can be pushed onto `script`.
 * @param {...object[]} script
 */
export function scriptedModel(...script) {
  function step() {
    const calls = script.shift()?.map((input, index) => ({
      type: /** @type {const} */ ("tool-call"),
      toolCallId: `call_${index}`,
      toolName: "recordSha256" in input ? "resumeCode" : "executeCode",
      input: JSON.stringify(input),
    }));
    /** @type {{ unified: "tool-calls" | "stop", raw: undefined }} */
    const finishReason = { unified: calls ? "tool-calls" : "stop", raw: undefined };
    return { calls, finishReason };
  }
  const model = new MockLanguageModelV3({
    async doGenerate() {
      const { calls, finishReason } = step();
      return { content: calls ?? [{ type: "text", text: "Done." }], finishReason, usage, warnings: [] };
    },
    async doStream() {
      const { calls, finishReason } = step();
      const text = /** @type {const} */ ([
        { type: "text-start", id: "t" },
        { type: "text-delta", id: "t", delta: "Done." },
        { type: "text-end", id: "t" },
      ]);
      const finish = /** @type {const} */ ({ type: "finish", finishReason, usage });
      return { stream: simulateReadableStream({ chunks: [...(calls ?? text), finish] }) };
    },
  });
  return Object.assign(model, { script });
}
