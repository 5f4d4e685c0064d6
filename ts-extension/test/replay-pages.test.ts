// The pages of docs/frameworks.md, as they are published and as they would be written now.

import { readdirSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { page as replayPage } from "./frameworks/page.js";
import { useChromium } from "./support/chromium.js";

const { newPage, inChromium } = useChromium();

const folder = new URL("../../docs/frameworks/", import.meta.url);
const step = { from: 0, to: 1, title: "Call, with the floor at process", detail: "a line\n".repeat(6) };

inChromium("no step of a replay page covers a button on a phone", async () => {
  const published = readdirSync(folder).map((name) => readFileSync(new URL(name, folder), "utf8"));
  const page = await newPage({ viewport: { width: 390, height: 844 } });
  for (const html of [...published, replayPage("a test", Array(12).fill(step))]) {
    await page.goto("about:blank");
    await page.setContent(html);
    await page.getByRole("button", { name: "Show all" }).click();
    // Every step passes under the buttons on its way up.
    const covered = await page.evaluate(() => {
      const found = new Set<string | null>();
      for (let top = 0; top < document.documentElement.scrollHeight; top += 40) {
        scrollTo(0, top);
        for (const button of document.querySelectorAll("button")) {
          const { x, y, width, height } = button.getBoundingClientRect();
          if (document.elementFromPoint(x + width / 2, y + height / 2) !== button) found.add(button.textContent);
        }
      }
      return [...found];
    });
    expect(covered).toEqual([]);
  }
});
