import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

type Stream = Awaited<ReturnType<MockLanguageModelV3["doStream"]>>["stream"];
type Chunk = Stream extends ReadableStream<infer Part> ? Part : never;

/** The input of the executeCode tool. */
export interface Cell {
  code: string;
  language?: "javascript" | "typescript" | "python" | "shell";
  restart?: boolean;
}

/** Runs `nextCell()` in answer to a user, and then reports the tool's result as it reached the model. */
export function scriptedModel(nextCell: (newestPath: string) => Cell): MockLanguageModelV3 {
  return new MockLanguageModelV3({
    async doStream({ prompt }) {
      const last = prompt.at(-1);
      const result = last?.role === "tool" ? last.content.find((part) => part.type === "tool-result") : undefined;
      const paths = JSON.stringify(prompt.filter(({ role }) => role === "user")).match(/\/work\/[^\\]+/g);
      const chunks = result ? say(report(result.output)) : call(nextCell(paths?.at(-1) ?? ""));
      return { stream: simulateReadableStream({ chunks }) };
    },
  });
}

function report(output: { type: string; value?: unknown }): string {
  if (output.type !== "json") return "I could not run the code.";
  const { value, error, files = [] } = output.value as { value?: string; error?: string; files?: { path: string }[] };
  const links = files.map(({ path }) => ` [${path}](sandbox:/mnt/data/${path})`).join("");
  return error ? `The code failed: ${error}` : `The answer is ${value}.${links}`;
}

function call({ code, language, restart }: Cell): Chunk[] {
  const input = JSON.stringify({ code, language, restart });
  return [{ type: "tool-call", toolCallId: crypto.randomUUID(), toolName: "executeCode", input }, finish("tool-calls")];
}

function say(delta: string): Chunk[] {
  const id = "answer";
  return [{ type: "text-start", id }, { type: "text-delta", id, delta }, { type: "text-end", id }, finish("stop")];
}

function finish(unified: "stop" | "tool-calls"): Chunk {
  const inputTokens = { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { inputTokens, outputTokens: { total: 0, text: 0, reasoning: 0 } };
  return { type: "finish", finishReason: { unified, raw: undefined }, usage };
}
