import { expect } from "vitest";
import { rewind, runPausable, runWithTools } from "../src/index.js";
import { secret, useApiRig } from "./support/api.js";
import { useChromium, useSite } from "./support/chromium.js";
import { consoleOf, drop, editor, idle, run, saved, shows } from "./support/console.js";
import { forge, on } from "./support/meddlers.js";
import { endless, pixel } from "./support/rig.js";

const { rig } = useApiRig({ PLIMSOLL_CONSOLE: "on", PLIMSOLL_MAX_FILE_BYTES: "65536" });
const outside = useSite();
const { newPage, inChromium } = useChromium();

const { link, proxiedLink, open } = consoleOf(rig, newPage);

inChromium("shows a cell's output, figure, calls, tier and receipt, and asks only its own origin", async () => {
  const url = await link("--session", "whole", "--grant", "crm");
  expect(url).not.toContain(rig.daemon.token);
  const page = await newPage();
  const [origins, complaints] = [new Set<string>(), [] as string[]];
  page.on("request", (request) => request.url().startsWith("data:") || origins.add(new URL(request.url()).origin));
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  await page.goto(url);
  await page.getByLabel("Language").selectOption("TypeScript");
  expect(page.url()).toBe(`${rig.daemon.url}/console/`);
  expect(await page.getByRole("option").allTextContents()).toEqual(["JavaScript", "TypeScript"]);

  const cell = await run(
    page,
    `const n: number = 6; console.log("out"); console.error("err");
    await host.post("/orders/1", {}); await host.get("/invoices").catch(() => {});
    display(Uint8Array.from(atob("${pixel}"), (c) => c.charCodeAt(0)), "image/png"); n * 7`,
  );
  expect(await cell.locator(".output pre").allTextContents()).toEqual(["out\n", "err\n", "42"]);
  expect(await cell.getByRole("listitem").allTextContents()).toEqual([
    expect.stringMatching(/^201POST \/orders\/1 crm/),
    expect.stringMatching(/^refusedGET \/invoices/),
  ]);
  await page.waitForFunction(() => document.querySelector<HTMLImageElement>("figure img")?.naturalWidth === 1);
  await page.getByRole("img", { name: "Isolation: process, step 1 of 4" }).waitFor();
  const [record] = await (await rig.direct.openSession({ key: "whole" })).records();
  expect(await page.locator("#receipts").textContent()).toBe(`1${record?.recordSha256.slice(0, 12)}verified`);
  expect(await page.content()).not.toContain(secret);
  expect({ origins: [...origins], complaints }).toEqual({ origins: [rig.daemon.url], complaints: [] });
});

inChromium("shows past calls a page at a time, and another client's, also after a reload", async () => {
  const session = await rig.direct.openSession({ key: "shared" });
  for (let n = 1; n <= 26; n++) await session.run({ code: `var n = ${n}` });
  const page = await open(await link("--session", "shared"));
  await page.getByRole("button", { name: "Show earlier calls" }).click();
  await shows(page, /^var n = 1$/);
  await session.run({ code: "n = 100" });
  await run(page, "n + 1");
  const numbers = () => page.locator(".cell .number").allTextContents();
  expect(await numbers()).toEqual(Array.from({ length: 28 }, (_, index) => `${index + 1}`));

  await page.reload();
  await shows(page, /^101$/);
  await shows(page, "An unbroken chain of 28");
});

inChromium("a tampered answer shows as failed, and its output is withheld", async () => {
  const url = await proxiedLink(async (call, forward) => {
    const answer = await forward(call);
    const body = Buffer.from(await answer.arrayBuffer()).toString("latin1");
    return new Response(Buffer.from(body.replaceAll("GENUINE", "FORGERY"), "latin1"), answer);
  });
  const page = await open(url);
  expect(await (await run(page, "console.log('untouched')")).getAttribute("data-state")).toBe("verified");

  const changed = await run(page, "console.log('genuine'.toUpperCase())");
  await shows(changed, "Verification failed");
  // The page then fetches the call from the chain, and that answer is changed on its way too.
  await shows(page, "2 answers failed verification");
  expect(await page.locator("#receipts .verified").count()).toBe(1);
  expect(await page.content()).not.toContain("FORGERY");

  await page.reload();
  await shows(page, "Verification failed");
  expect(await page.content()).not.toContain("FORGERY");
});

inChromium("a receipt that verifies by itself fails once the chain is seen to go another way", async () => {
  const page = await open(await proxiedLink(forge, "--session", "forged"));
  await drop(page, "a.txt", "");
  await page.getByRole("button", { name: "Download a.txt" }).waitFor();
  await (await rig.direct.openSession({ key: "forged" })).run({ code: "1" });
  await shows(page.locator("#receipts .failed"), "chain check");
});

inChromium("HTML and a scripted SVG stay inert, even without the page's policy", async () => {
  const html = (path: string) => `<img id="planted" src="${outside.url}/${path}/html" onerror="window.ran = 1">`;
  const svg = (path: string) =>
    `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>fetch("${outside.url}/${path}/svg")</script></svg>`;
  const requested = (path: string) => outside.requested.filter((each) => each.startsWith(`/${path}/`)).sort();

  const page = await open(await link(), { bypassCSP: true });
  await drop(page, "<img id=planted>", "");
  await page.getByRole("button", { name: "Download <img id=planted>" }).waitFor();
  const cell = await run(
    page,
    `const html = ${JSON.stringify(html("console"))};
    console.log(html); console.error(html); display(html, "text/html");
    display(${JSON.stringify(svg("console"))}, "image/svg+xml"); throw new Error(html)`,
  );
  await page.waitForFunction(() => document.querySelector<HTMLImageElement>("figure img")?.naturalWidth === 9);
  expect(await cell.locator(".output").getByText(html("console")).count()).toBe(4);

  // The control: the same markup acts in a page that parses it.
  const careless = await newPage();
  await careless.goto(outside.url);
  await careless.setContent(html("control") + svg("control"));
  await careless.waitForFunction("window.ran");
  await expect.poll(() => requested("control"), { timeout: 30_000 }).toEqual(["/control/html", "/control/svg"]);

  expect(requested("console")).toEqual([]);
  expect(await page.locator("#planted").count()).toBe(0);
  expect(await page.evaluate("window.ran")).toBeUndefined();
});

inChromium("a table keeps only its text and its shape, even without the page's policy", async () => {
  const hostile = (path: string) => {
    const url = (name: string) => `${outside.url}/${path}/${name}`;
    return `<link rel="stylesheet" href="${url("link")}"><style>body { background: url(${url("style")}) }</style>
      <img name="body"><img name="querySelector"><form><input name="textContent"><input name="querySelector"></form>
      <table id="planted" background="${url("table")}" onclick="window.ran = 1"><caption>Ships</caption>
      <tr><th colspan="2" style="position: fixed" class="primary"><a href="${url("a")}">Both</a>
      <tr><td><img src="${url("img")}" onerror="window.ran = 1">&lt;b&gt;<td><script>window.ran = 1</script>7
      <iframe src="${url("iframe")}"></iframe></table>`;
  };
  const page = await open(await link(), { bypassCSP: true });
  const cell = await run(page, `display(${JSON.stringify(hostile("table"))}, "text/html")`);
  expect((await cell.locator(".tables").innerHTML()).replace(/\s+</g, "<")).toBe(
    '<table><caption>Ships</caption><tbody><tr><th colspan="2">Both</th></tr>' +
      "<tr><td>&lt;b&gt;</td><td>7</td></tr></tbody></table>",
  );

  // The control: the same markup acts in a page that takes it in.
  const careless = await newPage();
  await careless.goto(outside.url);
  await careless.setContent(hostile("careless"));
  await careless.waitForFunction("window.ran");
  const requested = (path: string) => outside.requested.filter((each) => each.startsWith(`/${path}/`));
  await expect.poll(() => new Set(requested("careless")).size, { timeout: 30_000 }).toBe(5);
  expect(requested("table")).toEqual([]);
  expect(await page.evaluate("window.ran")).toBeUndefined();

  const huge = await run(page, `display("<table>" + "<tr><td colspan=999>x".repeat(50), "text/html")`);
  await shows(huge, "Save it to see the rest");
  expect(await huge.getByRole("row").count()).toBe(19);
});

inChromium("markup that multiplies as it is parsed does not freeze the page", async () => {
  const page = await open(await link());
  // As written, each of the 5,000 paragraphs would get its own copy of the 2,000 unclosed tags.
  const cell = await run(
    page,
    `const unclosed = Array.from({ length: 2000 }, (_, n) => "<b id=" + n + ">").join("");
    display("<div><table><td><i>7</table></div><p>" + unclosed + "<p>x".repeat(5000), "text/html")`,
  );
  expect(await cell.locator(".tables > *").allTextContents()).toEqual(["7", "x".repeat(5000)]);

  const nested = await run(page, `display("<table><td>".repeat(201), "text/html")`);
  expect(await nested.locator("figure pre").textContent()).toBe("<table><td>".repeat(201));
});

inChromium("a closed tab's draft outlasts the cells and drafts of another tab", async () => {
  const url = await link();
  const closed = await open(url);
  async function openTab() {
    const tab = await closed.context().newPage();
    await tab.goto(url);
    await editor(tab).waitFor();
    return tab;
  }
  const busy = await openTab();
  await editor(closed).fill("half a thought");
  // Each tab has a cache of the browser's storage, which learns of another tab's writes a moment later.
  const hasStored = (text: string) => Object.values(localStorage).join().includes(text);
  await busy.waitForFunction(hasStored, "half a thought");
  await closed.close();
  await run(busy, "6 * 7");
  await editor(busy).fill("another");
  await editor(busy).fill("another thought");

  const next = await openTab();
  expect(await editor(next).inputValue()).toBe("another thought");
  expect(await next.locator("#set-aside code").allTextContents()).toEqual(["half a thought"]);
});

inChromium("a list of files that fails is asked for again, but not at once", async () => {
  const askedMs: number[] = [];
  const url = await proxiedLink(
    on("ListFiles", async () => {
      askedMs.push(performance.now());
      return Response.json({ code: "internal", message: "the disk failed" }, { status: 500 });
    }),
  );
  await shows(await open(url), "the disk failed");
  await expect.poll(() => askedMs.length, { timeout: 30_000 }).toBeGreaterThan(4);
  // The page pauses for a second between questions. A busy machine can only delay the first of these.
  const [firstMs = 0, , , , fifthMs = 0] = askedMs;
  expect(fifthMs - firstMs).toBeGreaterThan(1000);
});

inChromium("a key that could harm a shell is left out of the command that the page suggests", async () => {
  const page = await newPage();
  await page.goto(`${rig.daemon.url}/console/#session=any&key=${encodeURIComponent("a\nb")}&token=plms_x`);
  await shows(page.getByRole("alert"), "plimsoll console --session KEY");
});

inChromium("its policy forbids other origins, markup and frames", async () => {
  const page = await open(await link());
  await expect(page.evaluate((url) => fetch(url, { mode: "no-cors" }), `${outside.url}/policy`)).rejects.toThrow();
  expect(outside.requested).not.toContain("/policy");
  await expect(page.evaluate("document.body.innerHTML = '<b>'")).rejects.toThrow("TrustedHTML");
  await expect(page.evaluate("trustedTypes.createPolicy('inert-html', {})")).rejects.toThrow("already exists");

  await page.goto(outside.url);
  await page.setContent(`<iframe src="${rig.daemon.url}/readyz"></iframe><iframe src="${rig.daemon.url}/console/">`);
  const framed = page.frames().map((frame) => frame.url());
  expect(framed).toContain(`${rig.daemon.url}/readyz`);
  expect(framed).not.toContain(`${rig.daemon.url}/console/`);
});

inChromium("a dropped file reaches the code, and what the code writes can be saved", async () => {
  const page = await open(await link());
  // It is more than one request can carry, so it goes in parts.
  const large = "0123456789".repeat(20_000);
  await drop(page, "large.txt", large);
  expect(await saved(page, "large.txt")).toBe(large);
  await drop(page, "é.csv", "a,b");
  await page.getByRole("button", { name: "Download é.csv" }).waitFor();
  await run(page, `import fs from "node:fs"; fs.writeFileSync("out.txt", fs.readFileSync("é.csv", "utf8") + ",c")`);
  expect(await saved(page, "out.txt")).toBe("a,b,c");
});

inChromium("the keyboard alone runs, stops, edits and adds a file", async () => {
  const page = await open(await link());
  const { keyboard } = page;
  async function reach(name: string, key: string) {
    const focused = page.getByRole("button", { name }).and(page.locator(":focus"));
    for (let presses = 0; presses < 12 && (await focused.count()) === 0; presses++) await keyboard.press(key);
    expect(await focused.count()).toBe(1);
  }

  await keyboard.type(endless);
  await keyboard.press("Shift+Enter");
  await shows(page.locator('[data-state="running"] .output'), "started");
  await keyboard.press("Escape");
  await shows(page.getByRole("status"), "Stopped Verified");

  await reach("Edit", "Shift+Tab");
  await keyboard.press("Enter");
  expect(await editor(page).inputValue()).toBe(endless);
  await reach("Run", "Tab");
  await keyboard.press("Enter");
  await shows(page.locator('[data-state="running"] .output'), "started");
  await reach("Stop", "Tab");
  await keyboard.press("Space");
  await shows(page.getByRole("article").nth(1), "Stopped");
  await idle(page);

  const chooser = page.waitForEvent("filechooser");
  await reach("Choose files", "Tab");
  await keyboard.press("Enter");
  await (await chooser).setFiles({ name: "picked.txt", mimeType: "text/plain", buffer: Buffer.from("hello") });
  await page.getByRole("button", { name: "Download picked.txt" }).waitFor();
});

inChromium("a caller's own token in the link is neither sent nor kept", async () => {
  const page = await newPage();
  const calls: string[] = [];
  page.on("request", (request) => request.method() === "POST" && calls.push(request.url()));
  await page.goto(`${rig.daemon.url}/console/#session=any&token=${rig.daemon.token}`);
  await shows(page.getByRole("alert"), "needs a link with a session token");
  expect([calls, await page.evaluate("sessionStorage.length + location.hash")]).toEqual([[], "0"]);
});

inChromium("nothing scrolls sideways at phone width, and the colours follow the system's", async () => {
  const long = "w".repeat(200);
  const page = await open(await link("--grant", "crm"), { viewport: { width: 320, height: 640 } });
  await drop(page, long, "");
  await page.getByRole("button", { name: `Download ${long}` }).waitFor();
  await run(
    page,
    `console.log("${long}"); await host.post("/orders/${long}", {});
    display('<svg xmlns="http://www.w3.org/2000/svg" width="2000" height="9"/>', "image/svg+xml")`,
  );
  await page.waitForFunction(() => document.querySelector<HTMLImageElement>("figure img")?.naturalWidth === 2000);
  const tooWide = await page.evaluate(() =>
    [...document.querySelectorAll("html, .cell, .cell pre:not(.rows), .panel, .panel ul, form")]
      .filter((each) => each.scrollWidth > each.clientWidth)
      .map((each) => each.outerHTML.slice(0, 60)),
  );
  expect(tooWide).toEqual([]);

  const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  expect(await red()).toBeGreaterThan(200);
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await red()).toBeLessThan(50);
});

inChromium("shows what a cell paused for and how it was answered, as text", async () => {
  const session = await rig.direct.openSession({ key: "pauses" });
  await runWithTools(session, { code: "await tools.find('<b>x</b>')", tools: { find: () => [7] } });
  await runPausable(session, { code: "await tools.refund({ id: 7 })", tools: ["refund"] });
  const page = await open(await link("--session", "pauses"));
  await shows(page, 'tools.find("<b>x</b>")');
  await shows(page, "1: [7]");
  await shows(page.getByRole("article").last(), 'tools.refund({"id":7})');
  await shows(await run(page, "1"), /paused at record 3/);
});

inChromium("shows a rewind, the cells that it undid, and the calls that it could not", async () => {
  const session = await rig.direct.openSession({ key: "rewound" });
  await session.run({ code: "var n = 1" });
  await runWithTools(session, { code: "n = await tools.find('<b>x</b>')", tools: { find: () => 7 } });
  await rewind(session, { toSequence: 1 });
  const page = await open(await link("--session", "rewound"));
  await shows(page, "Rewind to 1");
  await shows(page.getByRole("article").last(), 'tools.find("<b>x</b>")');
  await shows(page.getByRole("article").nth(1), "Undone by 4");
  expect(await page.getByText("Undone by").count()).toBe(2);

  // Going back to an undone call brings it back.
  await rewind(session, { toSequence: 3 });
  await shows(await run(page, "n * 6"), "42");
  expect(await page.getByText("Undone by").allTextContents()).toEqual(["Undone by 5"]);
});
