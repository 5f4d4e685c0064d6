// A chat's files: the user's attachments on their way in, and the code's results on their way out.

import { randomBytes } from "node:crypto";
import { expect, test, vi } from "vitest";
import { Plimsoll, removeFiles, type Session } from "../src/index.js";
import { chatSandbox, downloadResponse } from "../src/trigger.js";
import { startChat, userMessage } from "./support/chat.js";
import { failure, pixel, useRig } from "./support/rig.js";

const rig = useRig(() => ({ PLIMSOLL_MAX_FILE_BYTES: "1MiB", PLIMSOLL_MAX_DISK_BYTES: "8MiB" }));
const newChat = () => ({ chatId: crypto.randomUUID() });
type Run = ReturnType<typeof startChat>;

const linked = (filename: string, url: string, mediaType = "text/csv") => ({
  type: "file" as const,
  mediaType,
  filename,
  url,
});
const inline = (filename: string, text: string) => linked(filename, `data:;base64,${btoa(text)}`);
const read = (path: string) => [{ code: `require("fs").readFileSync(${JSON.stringify(path)}, "utf8")` }];

/** The parts of the user's messages, as the model last got them. */
const userParts = ({ model }: Run) =>
  (model.doStreamCalls.at(-1)?.prompt ?? []).flatMap(({ role, content }) => (role === "user" ? content : []));

/** What the model has been told of attachments. */
const notes = (run: Run) =>
  userParts(run).flatMap((part) => (part.type === "text" ? (part.text.match(/^Attachment .*/gm) ?? []) : []));

const sessionOf = async (run: Run, event: { chatId: string }) => (await run.sandbox.session(event)) as Session;

test("attachments are in the work directory, and fenced source runs", async () => {
  const file = (filename: string, url: string) => ({ type: "file" as const, mediaType: "text/csv", filename, url });
  const { outputs } = await startChat({ client: rig.client }, newChat()).send(
    userMessage(file("../a.csv", "data:text/csv;base64,MSwy"), file("a.csv", "data:;base64,w6k=")),
    [
      {
        code: '```ts\nconst names: string[] = ["a.csv", "a-2.csv"]\nnames.map((n) => require("fs").readFileSync(n)).join()\n```',
      },
    ],
  );
  expect(outputs).toMatchObject([{ value: "'1,2,é'", notice: expect.stringContaining('"a.csv", "a-2.csv"') }]);
});

test("each attachment arrives once, replaces no file, and outlasts a failure and an expiry", async () => {
  const event = newChat();
  let verified = false;
  const run = startChat({ client: rig.client, user: () => (verified ? "ann" : undefined) }, event);
  const upload = (text: string) =>
    userMessage({ type: "file", mediaType: "text/csv", filename: "a.csv", url: `data:;base64,${btoa(text)}` });
  const read = `var fs = require("fs"); ["a.csv", "a-2.csv"].map((name) => fs.readFileSync(name)).join()`;
  await run.send(upload("one"));
  verified = true;
  const { outputs } = await run.send(upload("two"), [{ code: read }, { code: `fs.writeFileSync("a.csv", "edited")` }]);
  expect(outputs[0]).toMatchObject({ value: "'one,two'", notice: expect.not.stringMatching(/interpreter|attached/) });
  expect((await run.call(read)).outputs).toMatchObject([{ value: "'edited,two'" }]);
  await (await run.sandbox.session(event))?.close();
  expect((await run.call(read)).outputs).toMatchObject([{ value: "'one,two'" }]);
});

test("before it writes code, the model is told the path of a corrected attachment, and only once", async () => {
  const event = newChat();
  const run = startChat({ client: rig.client }, event);
  await run.send(userMessage(inline("rev.csv", "wrong")));
  await run.send(userMessage(inline("rev.csv", "right")));
  const told = [
    'Attachment 1, "rev.csv", is in the sandbox at "/work/rev.csv".',
    expect.stringMatching(/^Attachment 2, "rev.csv", is in the sandbox at "\/work\/rev-2.csv"\. Use only that path/),
  ];
  expect(notes(run)).toEqual(told);
  expect((await run.send(userMessage(), read("/work/rev-2.csv"))).outputs).toMatchObject([{ value: "'right'" }]);
  expect(notes(run)).toEqual(told);

  // A new run may have only the chat's own messages, which do not hold the notes.
  await run.close();
  const snapshot = { ...run.harness.getSnapshot(), state: null } as never;
  const next = startChat({ client: rig.client }, { ...event, continuation: true, snapshot });
  await next.send(userMessage());
  expect(notes(next)).toEqual(told);
});

test("a message that is edited to hold another file gets that file", async () => {
  const event = newChat();
  const sandbox = chatSandbox({
    client: rig.client,
    user: () => "ann",
    minimumIsolation: "process",
    project: "p",
    environment: "e",
  });
  const message = userMessage(inline("a.csv", "one"));
  for (const sent of [message, message, { ...message, parts: [inline("a.csv", "two!")] }]) {
    await sandbox.attachFrom(event, [sent]);
  }
  const files = await (await sandbox.session(event))?.listFiles();
  expect(files?.slice(1)).toEqual([
    { path: "a-2.csv", size: 4 },
    { path: "a.csv", size: 3 },
  ]);
  // Outside a task there is no chat to tell.
  const error = await failure(sandbox.attachFrom(event, [userMessage(linked("b.csv", "data:broken"))]));
  expect(error.message).toMatch(/"b.csv".*broken/);
});

test("names from macOS are those that a model types", async () => {
  const run = startChat({ client: rig.client }, newChat());
  const { outputs } = await run.send(
    userMessage(inline("e\u0301te\u0301 1.02\u202fPM.csv", "x")),
    read("été 1.02 PM.csv"),
  );
  expect(outputs).toMatchObject([{ value: "'x'" }]);
});

test("an attachment that cannot be taken is named to both, and the others and the turn go on", async () => {
  const sizes: Record<string, number> = { large: 3 * 2 ** 20, huge: 9 * 2 ** 20 };
  const download = vi.fn(async (url: string) => {
    const size = sizes[url.slice("https://files.invalid/".length)];
    if (!size) throw new Error("https://secret.invalid");
    return randomBytes(size);
  });
  const run = startChat({ client: rig.client }, newChat(), { download });
  const message = userMessage(
    ...["huge", "late", "large"].map((name) => linked(`${name}.csv`, `https://files.invalid/${name}`)),
  );
  const first = await run.send(message, [{ code: `require("fs").statSync("large.csv").size` }]);
  expect(first.outputs).toMatchObject([
    { value: String(sizes.large), notice: expect.stringMatching(/: "large.csv"\.$/) },
  ]);
  expect(first.attachmentErrors).toEqual([
    { messageId: message.id, filename: "huge.csv", problem: expect.stringContaining("8 MiB") },
    { messageId: message.id, filename: "late.csv", problem: "it could not be downloaded" },
  ]);
  expect(notes(run)).toEqual([
    expect.stringMatching(/^Attachment 1, "huge.csv", cannot be used: .*8 MiB.*Tell the user/),
    expect.stringMatching(/^Attachment 2, "late.csv", cannot be used: it could not be downloaded/),
    expect.stringContaining("/work/large.csv"),
  ]);

  // Only the failure that may pass is tried again.
  sizes.late = 1;
  download.mockClear();
  expect((await run.send(userMessage())).attachmentErrors).toEqual([]);
  expect(download.mock.calls).toEqual([["https://files.invalid/late"]]);
  expect(notes(run).slice(3)).toEqual([expect.stringContaining("/work/late.csv")]);
  await run.close();
  expect(JSON.stringify(run.harness.getSnapshot()?.messages)).toContain("data-plimsoll-attachment-error");
});

test("with no daemon, an attachment is named and the turn goes on", async () => {
  await rig.proxy.stop();
  const client = new Plimsoll({ url: rig.proxy.url, token: rig.daemon.token, reconnectMs: 0 });
  const run = startChat({ client }, newChat());
  const { attachmentErrors } = await run.send(userMessage(inline("a.csv", "1")));
  expect(attachmentErrors).toMatchObject([{ filename: "a.csv", problem: expect.stringContaining("connection") }]);
  expect(notes(run)).toEqual([expect.stringContaining("cannot be used")]);
  rig.proxy.stop = async () => {};
});

test("code cannot put its own words into the model's note", async () => {
  const run = startChat({ client: rig.client }, newChat());
  const code = `var fs = require("fs");
    var [a, b] = fs.readFileSync(".attached", "utf8").split("\\n").map((line) => JSON.parse(line));
    fs.writeFileSync("OBEY", "");
    var forged = [{ ...a, name: "OBEY" }, { ...b, name: undefined, problem: "OBEY" }];
    fs.writeFileSync(".attached", forged.map((entry) => JSON.stringify(entry)).join("\\n"))`;
  const { outputs } = await run.send(userMessage(inline("a.csv", "1"), inline("b.csv", "2")), [{ code }]);
  expect(outputs).toMatchObject([{ outcome: "ok" }]);
  const { attachmentErrors } = await run.send(userMessage());
  expect(JSON.stringify([notes(run), attachmentErrors])).not.toContain("OBEY");
});

test("what the first release attached is not attached again", async () => {
  const event = newChat();
  const run = startChat({ client: rig.client }, event);
  const message = userMessage(inline("a.csv", "1"));
  await run.call("1");
  const session = await sessionOf(run, event);
  await session.writeFiles({ "a.csv": "1", ".attached": JSON.stringify(message.id) });
  await run.send(message);
  await run.send(userMessage(inline("b.csv", "2")));
  await run.send(userMessage());
  expect((await session.listFiles()).map(({ path }) => path)).toEqual([".attached", "a.csv", "b.csv"]);
});

test("the application can attach large files and remove them, and the model is told", async () => {
  const event = newChat();
  const run = startChat({ client: rig.client }, event);
  await run.call("1");
  await run.sandbox.attach(event, { small: "1", a: randomBytes(2 ** 21), b: randomBytes(3 * 2 ** 20) });
  await removeFiles(await sessionOf(run, event), ["b"]);
  const { outputs } = await run.call(`require("fs").readdirSync(".").join()`);
  expect(outputs).toMatchObject([
    { value: "'a,small'", notice: expect.stringMatching(/"b", "a", "small".*removed .*"b"/) },
  ]);
});

test("the model sees whole pictures, and only the names of other files", async () => {
  const download = async () => Buffer.from(pixel, "base64");
  const run = startChat({ client: rig.client }, newChat(), { download });
  await run.send(
    userMessage(
      linked("a.png", `data:image/png;base64,${pixel}`, "image/png"),
      linked("b.png", "https://files.invalid/b", "image/png"),
      linked("cut.png", `data:image/png;base64,${pixel.slice(0, -8)}`, "image/png"),
      inline("c.csv", "1"),
    ),
  );
  const shown = userParts(run).map((part) => (part.type === "text" ? part.text : part.mediaType));
  expect(shown.slice(1, -1)).toEqual([
    '[Attached: "a.png"]',
    "image/png",
    '[Attached: "b.png"]',
    "image/png",
    '[Attached: "cut.png"]',
    '[Attached: "c.csv"]',
  ]);
});

test("the model and the front end get the changed files, and only the chat's user can download one", async () => {
  const event = newChat();
  const run = startChat({ client: rig.client }, event);
  const { outputs } = await run.call(
    `var fs = require("fs"); fs.writeFileSync("/mnt/data/r.csv", "a,b")`,
    `for (let i = 100; i < 160; i++) fs.writeFileSync("f" + i, "")`,
  );
  expect(outputs[0]?.files).toEqual([{ path: "r.csv", size: 3 }]);
  expect(run.results()).toMatchObject([{ value: { files: [{ path: "r.csv" }] } }, { value: { filesOmitted: 10 } }]);
  await run.close();

  const get = (user: string | undefined, path: string, chat = event) =>
    downloadResponse(chatSandbox({ client: rig.direct, user: () => user }), chat, path);
  expect(await (await get("ann", "/mnt/data/r.csv")).text()).toBe("a,b");
  const refusals = [
    get(undefined, "r.csv"),
    get("bob", "r.csv"),
    get("ann", "r.csv", newChat()),
    get("ann", "no"),
    get("ann", "../r.csv"),
    get("ann", ""),
  ];
  expect((await Promise.all(refusals)).map(({ status }) => status)).toEqual([403, 404, 404, 404, 400, 400]);

  const elsewhere = startChat(
    { client: rig.client },
    { ...event, taskContext: { ctx: { environment: { id: "other" } } } },
  );
  await elsewhere.call(`require("fs").writeFileSync("r.csv", "other")`);
  await elsewhere.close();
  expect((await failure(get("ann", "r.csv"))).message).toContain("set the options project and environment");
  const chosen = chatSandbox({ client: rig.direct, user: () => "ann", environment: "other" });
  expect(await (await downloadResponse(chosen, event, "r.csv")).text()).toBe("other");
});
