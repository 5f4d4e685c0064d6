import type { ModelMessage } from "ai";

/**
 * Leaves only the names of the user's files, which are in the sandbox. Their contents would fill the model's context,
 * and providers refuse most types of file.
 */
export function withoutFiles(messages: ModelMessage[]): ModelMessage[] {
  return messages.map((message) => {
    if (message.role !== "user" || typeof message.content === "string") return message;
    const content = message.content.map((part) =>
      part.type === "file"
        ? { type: "text" as const, text: `[Attached: ${JSON.stringify(part.filename ?? "attachment")}]` }
        : part,
    );
    return { ...message, content };
  });
}
