// What a user of the console must be able to trust, on wasm and in a box.

import type { Locator, Page } from "playwright-core";
import { describe, expect } from "vitest";
import { sessionActivity } from "../src/index.js";
import { useApiRig } from "./support/api.js";
import { useChromium } from "./support/chromium.js";
import { consoleOf, download, drop, editor, idle, run, saved, shows, start } from "./support/console.js";
import { hasGVisor } from "./support/gvisor.js";
import { pixel } from "./support/rig.js";

const { newPage, inChromium } = useChromium();

const javascript = {
  provider: "wasm",
  // It is not the first in the list, so the page has to remember it.
  language: "typescript",
  writeInLoop: `for (let n = 0; ; n++) {
    await host.post("/orders/" + n, {}); console.log("wrote"); await new Promise((done) => setTimeout(done, 300)) }`,
  sleep: "console.log('asleep'); await new Promise((done) => setTimeout(done, 100_000))",
  invoices: 'await host.get("/invoices")',
  print: (text: string) => `console.log(${JSON.stringify(text)})`,
  table: `display("<table><thead><tr><th><th>ship<th>tons<tbody><tr><th>0<td>&lt;b&gt;<td>7</table>", "text/html")`,
  figure: `display(Uint8Array.from(atob("${pixel}"), (c) => c.charCodeAt(0)), "image/png")`,
} as const;

const python = {
  provider: "gvisor",
  language: "python",
  writeInLoop: `import itertools, time
for n in itertools.count():
    host.post(f"/orders/{n}", {}); print("wrote", flush=True); time.sleep(0.3)`,
  sleep: "import time; print('asleep', flush=True); time.sleep(100)",
  invoices: 'host.get("/invoices")',
  print: (text: string) => `print(${JSON.stringify(text)})`,
  table: 'import pandas as pd\ndisplay(pd.DataFrame({"ship": ["<b>"], "tons": [7]}))',
  figure: "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
} as const;

const patiently = { timeout: 30_000 };
const phone = { viewport: { width: 390, height: 844 } };
const cellWith = (page: Page, code: string) => page.getByRole("article").filter({ hasText: code });
const status = (cell: Locator, label: string | RegExp) => shows(cell.locator(".status"), label);
const press = (place: Page | Locator, name: string) => place.getByRole("button", { name, exact: true }).click();
const tokenOf = (link: string) => new URLSearchParams(new URL(link).hash).get("token");

for (const { provider, language, ...code } of [javascript, python]) {
  describe.skipIf(provider === "gvisor" && !hasGVisor)(provider, { timeout: 180_000 }, () => {
    const { rig, received } = useApiRig({
      SANDBOX_PROVIDER: provider,
      PLIMSOLL_POOL_SIZE: "0",
      PLIMSOLL_CONSOLE: "on",
      PLIMSOLL_DEFAULT_TIMEOUT: "2m",
    });
    const { command, link, proxiedLink, open } = consoleOf(rig, newPage);

    async function openWithLanguage(url: string, options?: typeof phone) {
      const page = await open(url, options);
      await page.getByLabel("Language").selectOption(language);
      return page;
    }

    /**
     * Ends a page's link at a moment that the test chooses, which a short lifetime could not do on a busy machine. From
     * then on the daemon gets, in that link's place, a token that really has expired.
     */
    async function expire(page: Page, url: string, key: string) {
      const expired = await link("--session", key, "--lifetime", "1ms");
      await page.route("**/plimsoll.v1.*/*", (route) => {
        const headers = route.request().headers();
        if (headers.authorization === `Bearer ${tokenOf(url)}`) headers.authorization = `Bearer ${tokenOf(expired)}`;
        return route.continue({ headers });
      });
    }

    inChromium("Stop after the link has expired says that the cell goes on, and a new link stops it", async () => {
      const url = await link("--session", "writes", "--grant", "crm");
      const page = await openWithLanguage(url);
      await start(page, code.writeInLoop);
      const cell = page.getByRole("article");
      await shows(cell.locator(".live"), "wrote");
      await expire(page, url, "writes");
      await shows(page.getByRole("alert"), "This link has expired");

      await press(page, "Stop");
      await status(cell, "Not stopped");
      await shows(cell, "may still be running");
      const writes = received.length;
      await expect.poll(() => received.length, patiently).toBeGreaterThan(writes + 1);
      expect(await cell.locator("header").textContent()).not.toMatch(/Stopped|Aborted/);

      await page.goto(await link("--session", "writes"));
      await shows(cell.locator(".summary"), "Stopped");
      await status(cell, "Verified");
      expect((await sessionActivity(await rig.direct.openSession({ key: "writes" }))).unfinished).toEqual([]);
    });

    inChromium("a draft and its language outlast a reload, Edit, another session and the tab", async () => {
      const url = await link();
      const page = await open(url);
      const draft = async (tab = page) => [
        await editor(tab).inputValue(),
        await tab.getByLabel("Language").inputValue(),
      ];
      await run(page, "6 * 7");
      await page.getByLabel("Language").selectOption(language);
      await editor(page).fill("half a thought");
      await page.reload();
      await shows(page, /^42$/);
      expect(await draft()).toEqual(["half a thought", language]);

      await press(page, "Edit");
      expect(await draft()).toEqual(["6 * 7", "javascript"]);
      await page.reload();
      await press(page, "Restore");
      expect(await draft()).toEqual(["half a thought", language]);

      await Promise.all([page.waitForEvent("load"), page.goto(await link())]);
      await editor(page).waitFor();
      expect(await draft()).toEqual(["half a thought", language]);

      const next = await page.context().newPage();
      await page.close();
      await next.goto(url);
      await editor(next).waitFor();
      expect(await draft(next)).toEqual(["half a thought", language]);
    });

    inChromium("an expired link says so unasked, with a command that gives a new one", async () => {
      const key = "Ann's $notes";
      const url = await link("--session", key);
      const page = await openWithLanguage(url);
      await expire(page, url, key);
      await shows(page.getByRole("alert"), "paste the link that it prints into this tab");
      await shows(page, "so there may be more");
      await status(await run(page, "6 * 7"), "Nothing ran");

      await page.goto(await command("sh", "-c", (await page.locator("#alert code").textContent()) ?? ""));
      await page.locator("#alert").waitFor({ state: "hidden" });
      await editor(page).press("Shift+Enter");
      await shows(page, /^42$/);
      expect((await (await rig.direct.openSession({ key })).info()).sequence).toBe(1);

      const late = await newPage();
      await late.goto(await link("--session", key, "--lifetime", "1ms"));
      await shows(late.getByRole("alert"), "This link has expired");
    });

    inChromium("a running cell is shown after a reload, and can be stopped", async () => {
      const page = await openWithLanguage(await link());
      await start(page, code.sleep);
      const cell = cellWith(page, code.sleep);
      await shows(cell.locator(".live"), "asleep");
      await page.reload();
      await status(cell, /^Running/);
      await press(page, "Stop");
      await shows(cell.locator(".summary"), "Stopped");
      expect([await page.getByRole("article").count(), await editor(page).inputValue()]).toEqual([1, ""]);
    });

    inChromium("a tab follows another's cells, waits for them and can stop them", async () => {
      const url = await link();
      const first = await openWithLanguage(url);
      const second = await open(url);
      await run(first, "6 * 7");
      await shows(second, /^42$/);
      await shows(second, "An unbroken chain of 1");
      expect(await second.getByLabel("Language").inputValue()).toBe(language);

      await start(first, code.sleep);
      await shows(first.locator(".live"), "asleep");
      const theirs = cellWith(second, code.sleep);
      await status(theirs, /^Running/);
      // Escape is too easily pressed to stop another's cell.
      await second.keyboard.press("Escape");
      await start(second, "7 * 8");
      await status(cellWith(second, "7 * 8"), "Waiting for another tab");
      await status(cellWith(first, "7 * 8"), "Waiting for this tab's call");

      // A cell that is stopped while it waits never runs, and goes back to the editor.
      await press(second, "Stop");
      await status(cellWith(second, "7 * 8"), "Nothing ran");
      await cellWith(first, "7 * 8").waitFor({ state: "detached" });
      await editor(second).press("Shift+Enter");
      await status(second.getByRole("article").last(), "Waiting for another tab");

      await press(theirs, "Stop this call");
      for (const page of [first, second]) {
        await shows(page, "An unbroken chain of 3");
        await shows(cellWith(page, code.sleep).locator(".summary"), "Stopped");
        expect(await page.locator(".cell .number:not(:empty)").allTextContents()).toEqual(["1", "2", "3"]);
        expect(await page.locator(".value").allTextContents()).toEqual(["42", "56"]);
      }
    });

    inChromium("a cell that waits for the network says so, and is not lost by a reload", async () => {
      // The browser's own interception would let a request through while the page reloads.
      let losesCells = false;
      const url = await proxiedLink((call, forward) =>
        losesCells && call.method.startsWith("Run") ? new Promise(() => {}) : forward(call),
      );
      const page = await openWithLanguage(url);
      await page.context().setOffline(true);
      await start(page, "6 * 7");
      await status(page.getByRole("article"), "Waiting for the network");
      await shows(page.getByRole("alert"), "The daemon cannot be reached");
      await page.context().setOffline(false);
      await shows(page, /^42$/);
      await page.locator("#alert").waitFor({ state: "hidden" });
      await idle(page);

      losesCells = true;
      await start(page, "7 * 8");
      await status(cellWith(page, "7 * 8"), "Sending");
      await page.reload();
      await status(cellWith(page, "7 * 8"), "No answer");
      expect(await editor(page).inputValue()).toBe("7 * 8");
    });

    inChromium("a pasted link brings its wider grants, and one that is cut off changes nothing", async () => {
      const page = await openWithLanguage(await link("--session", "wider", "--grant", "crm"));
      const wider = await link("--session", "wider", "--grant", "crm,billing", "--widen-grants");
      await page.goto(wider);
      await shows(page.locator("#facts"), "billing, crm");
      await shows(await run(page, code.invoices), /^200$/);

      for (const cut of [wider.slice(0, -8), wider.slice(0, wider.indexOf("&token"))]) {
        await page.goto(cut);
        await shows(page.getByRole("alert"), "cut off");
        await press(page, "Dismiss");
      }
      // The same goes for a link that loads the page afresh.
      await page.goto(`${rig.daemon.url}/readyz`);
      await page.goto(wider.slice(0, -8));
      await shows(page.getByRole("alert"), "cut off");
      await shows(page, "An unbroken chain of 1");
      await status(await run(page, code.invoices), "Verified");
      expect(received).toEqual(["GET /invoices", "GET /invoices"]);
    });

    inChromium("a table is drawn as one, and a printed one keeps its columns on a phone", async () => {
      const page = await openWithLanguage(await link(), phone);
      const table = (await run(page, code.table)).getByRole("table");
      const texts = await table.getByRole("row").evaluateAll((rows) => {
        return rows.map((row) => [...row.children].map((cell) => cell.textContent));
      });
      expect(texts).toEqual([
        ["", "ship", "tons"],
        ["0", "<b>", "7"],
      ]);

      const rows = ["heading", "value"].map((word) => word.padEnd(10).repeat(20));
      const printed = (await run(page, code.print(rows.join("\n")))).locator(".stdout");
      const shape = await printed.evaluate((view) => ({
        lines: Math.round(view.clientHeight / Number.parseFloat(getComputedStyle(view).lineHeight)),
        scrolls: view.scrollWidth > view.clientWidth,
        pageWidth: document.documentElement.scrollWidth,
      }));
      expect(shape).toEqual({ lines: 2, scrolls: true, pageWidth: 390 });
    });

    inChromium("a figure is saved with its extension, colours are drawn, and no file is replaced unasked", async () => {
      const page = await openWithLanguage(await link());
      const figure = await download((await run(page, code.figure)).getByRole("button", { name: "Save" }));
      expect([figure.name, figure.content.toString("latin1", 1, 4)]).toEqual(["cell-1-display-1.png", "PNG"]);

      const printed = (await run(page, code.print("10%\r\u001b[2Kplain \u001b[1;31mred\u001b[0m"))).locator(".stdout");
      expect(await printed.textContent()).toBe("plain red\n");
      const colourOf = (view: Locator) => view.evaluate((each) => getComputedStyle(each).color);
      expect(await colourOf(printed.locator("span"))).toBe("rgb(179, 38, 30)");

      const dialog = page.getByRole("dialog");
      await drop(page, "rev.csv", "first");
      await drop(page, "rev.csv", "second");
      await press(dialog, "Keep both");
      await drop(page, "rev.csv", "unwanted");
      await shows(dialog, "rev-3.csv");
      await page.keyboard.press("Escape");
      expect([await saved(page, "rev.csv"), await saved(page, "rev-2.csv")]).toEqual(["first", "second"]);
      await drop(page, "rev.csv", "third");
      await press(dialog, "Replace");
      await shows(page, "An unbroken chain of 5");
      expect(await saved(page, "rev.csv")).toBe("third");
      expect(await page.locator("#files li").allTextContents()).toEqual(["rev-2.csv6 B", "rev.csv5 B"]);
    });
  });
}
