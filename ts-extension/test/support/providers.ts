// The real provider packages, against a server on loopback that answers as each API does. No model is reached.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { onTestFinished } from "vitest";
import type { withPictures } from "../../src/ai.js";

// biome-ignore lint/suspicious/noExplicitAny: each API has a request body of its own shape.
export type Json = any;

interface Call {
  id: string;
  code: string;
}

export interface Provider {
  model(settings: { baseURL: string; apiKey: string }): Parameters<typeof withPictures>[0];
  /** The API's answer for a step that makes these calls. With none, the chat ends. */
  answer(calls: Call[]): object;
  /** The pictures of a request, as data URLs, from the only places where the API takes one. */
  pictures(body: Json): string[];
}

const name = "executeCode";
const dataUrl = (mimeType: string, data: string) => `data:${mimeType};base64,${data}`;
const listed = (value: unknown): Json[] => (Array.isArray(value) ? value : []);

const chatCompletions: Omit<Provider, "model"> = {
  answer(calls) {
    const toolCalls = calls.map(({ id, code }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify({ code }) },
    }));
    const message = { role: "assistant", content: "ok", tool_calls: toolCalls };
    return { choices: [{ index: 0, message, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }] };
  },
  pictures: ({ messages }) =>
    messages
      .flatMap(({ role, content }: Json) => (role === "user" ? listed(content) : []))
      .flatMap((part: Json) => part.image_url?.url ?? []),
};

const google: Omit<Provider, "model"> = {
  answer(calls) {
    const parts = calls.map(({ code }) => ({ functionCall: { name, args: { code } }, thoughtSignature: "signed" }));
    return { candidates: [{ content: { role: "model", parts: [{ text: "ok" }, ...parts] }, finishReason: "STOP" }] };
  },
  pictures: ({ contents }) =>
    contents
      .flatMap(({ parts }: Json) => parts)
      .flatMap((part: Json) => [part, ...listed(part.functionResponse?.parts)])
      .flatMap(({ inlineData }: Json) => (inlineData ? dataUrl(inlineData.mimeType, inlineData.data) : [])),
};

export const providers = {
  Anthropic: {
    model: (settings) => createAnthropic(settings)("claude-sonnet-5-5"),
    answer: (calls) => ({
      type: "message",
      content: [
        { type: "text", text: "ok" },
        ...calls.map(({ id, code }) => ({ type: "tool_use", id, name, input: { code } })),
      ],
      stop_reason: calls.length > 0 ? "tool_use" : "end_turn",
      usage: { input_tokens: 1, output_tokens: 1 },
    }),
    pictures: ({ messages }) =>
      messages
        .flatMap(({ content }: Json) => content)
        .flatMap((block: Json) => [block, ...listed(block.content)])
        .flatMap(({ type, source }: Json) => (type === "image" ? dataUrl(source.media_type, source.data) : [])),
  },
  "OpenAI Responses": {
    model: (settings) => createOpenAI(settings).responses("gpt-5"),
    answer: (calls) => ({
      created_at: 1,
      output: calls.map(({ id, code }) => ({
        type: "function_call",
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: JSON.stringify({ code }),
      })),
      usage: { input_tokens: 1, output_tokens: 1 },
    }),
    pictures: ({ input }) =>
      input
        .flatMap(({ content, output }: Json) => listed(content ?? output))
        .flatMap(({ type, image_url }: Json) => (type === "input_image" ? image_url : [])),
  },
  "OpenAI Chat Completions": { ...chatCompletions, model: (settings) => createOpenAI(settings).chat("gpt-5") },
  "OpenAI-compatible": {
    ...chatCompletions,
    model: (settings) => createOpenAICompatible({ ...settings, name: "local" })("any"),
  },
  // From Gemini 3, a picture can be inside a function's response.
  "Google, Gemini 3": { ...google, model: (settings) => createGoogleGenerativeAI(settings)("gemini-3-pro-preview") },
  "Google, Gemini 2.5": { ...google, model: (settings) => createGoogleGenerativeAI(settings)("gemini-2.5-pro") },
} satisfies Record<string, Provider>;

/** Returns a provider's model, which runs the cells of each step and then ends, and the requests that it has sent. */
export async function scripted(provider: Provider, steps: string[][]) {
  const requests: string[] = [];
  const server = createServer(async (request, response) => {
    const step = requests.push(await text(request)) - 1;
    const calls = (steps[step] ?? []).map((code, index) => ({ id: `call_${step}_${index}`, code }));
    response.setHeader("content-type", "application/json").end(JSON.stringify(provider.answer(calls)));
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { model: provider.model({ baseURL, apiKey: "none" }), requests };
}
