// Drives the console as its user does.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { delimiter, dirname } from "node:path";
import { promisify } from "node:util";
import type { BrowserContextOptions, Locator, Page } from "playwright-core";
import { binary } from "./daemon.js";
import type { Meddler } from "./proxy.js";
import type { Rig } from "./rig.js";

export function consoleOf(rig: Rig, newPage: (options?: BrowserContextOptions) => Promise<Page>) {
  /** Runs a program as the daemon's caller, with `plimsoll` on the path, and gives what it prints. */
  async function command(program: string, ...args: string[]) {
    const PATH = dirname(binary) + delimiter + process.env.PATH;
    const env = { PATH, PLIMSOLL_URL: rig.daemon.url, PLIMSOLL_TOKEN: rig.daemon.token };
    return (await promisify(execFile)(program, args, { env })).stdout.trim();
  }

  const link = (...flags: string[]) => command("plimsoll", "console", ...flags);

  /** Gives a link that leads through the rig's proxy, where `meddle` gets the page's RPCs. */
  function proxiedLink(meddle: Meddler, ...flags: string[]) {
    rig.proxy.meddle = (call, forward) =>
      call.path.startsWith("/console/") ? fetch(rig.daemon.url + call.path) : meddle(call, forward);
    return link("--url", rig.proxy.url, ...flags);
  }

  async function open(url: string, options?: BrowserContextOptions) {
    const page = await newPage(options);
    await page.goto(url);
    await editor(page).waitFor();
    return page;
  }
  return { command, link, proxiedLink, open };
}

export const editor = (page: Page) => page.getByRole("textbox", { name: "Code" });
export const shows = (place: Page | Locator, text: string | RegExp) => place.getByText(text).first().waitFor();
export const idle = (page: Page) => page.locator("#run:enabled").waitFor();

/** Starts a cell, and does not wait for it. */
export async function start(page: Page, code: string) {
  await editor(page).fill(code);
  await editor(page).press("Shift+Enter");
}

/** Runs a cell, and returns it once it has ended. */
export async function run(page: Page, code: string) {
  await start(page, code);
  await idle(page);
  return page.getByRole("article").last();
}

export async function drop(page: Page, name: string, content: string) {
  const dataTransfer = await page.evaluateHandle(
    (file) => {
      const carried = new DataTransfer();
      carried.items.add(new File([file.content], file.name));
      return carried;
    },
    { name, content },
  );
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

export async function download(button: Locator) {
  const [started] = await Promise.all([button.page().waitForEvent("download"), button.click()]);
  return { name: started.suggestedFilename(), content: await readFile(await started.path()) };
}

/** Downloads one of the session's files, and gives its text. */
export async function saved(page: Page, path: string): Promise<string> {
  const { content } = await download(page.getByRole("button", { name: `Download ${path}` }));
  return content.toString();
}
