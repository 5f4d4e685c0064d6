// For your page: turns the links that the model writes into links to the download route.

import { sandboxLinks } from "@plimsoll-sandbox/sdk";

/** Call it on the model's text, before you render that as Markdown. */
export function withDownloadLinks(chatId: string, text: string): string {
  let rewritten = "";
  let copiedTo = 0;
  for (const { path, start, end } of sandboxLinks(text)) {
    rewritten += `${text.slice(copiedTo, start)}/api/files?${new URLSearchParams({ chat: chatId, path })}`;
    copiedTo = end;
  }
  return rewritten + text.slice(copiedTo);
}
