import "@trigger.dev/sdk/ai/test";

import { Plimsoll } from "@plimsoll-sandbox/sdk";
import { resourceCatalog } from "@trigger.dev/core/v3";
import { type MockChatAgentOptions, type MockTaskContextOptions, runInMockTaskContext } from "@trigger.dev/sdk/ai/test";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { floor } from "../src/floor.js";
import { signChat, verifiedUser } from "../src/identity.js";
import { checkSandbox } from "../src/trigger/check-sandbox.js";
import { production, startChat } from "./support/chat.js";
import { Daemon } from "./support/daemon.js";
import { followLink, startStorage } from "./support/server.js";

const daemon = new Daemon();
beforeAll(() => daemon.start());
afterAll(() => daemon.stop());
beforeEach(() => void vi.stubEnv("ANALYST_MIN_ISOLATION", "process"));

describe("the analyst", () => {
  function open(options: MockChatAgentOptions = {}) {
    const chatId = crypto.randomUUID();
    const run = startChat({ chatId, clientData: signChat(chatId, "ann"), ...options });
    onTestFinished(run.close);
    return { ...run, chatId };
  }

  test("reads an attachment, and keeps its variables across a crash of the daemon", async () => {
    const { ask, model } = open();
    const first = await ask({
      text: "How many?",
      files: { "n.csv": "6006\n7007" },
      code: 'import fs from "node:fs"; const rows = fs.readFileSync("n.csv", "utf8").split("\\n"); rows.length',
    });
    expect(first.answer).toBe("The answer is 2.");
    expect(model.doStreamCalls[0]?.prompt.at(-2)?.content).toMatchObject([
      { type: "text", text: "How many?" },
      { type: "text", text: '[Attached: "n.csv"]' },
    ]);

    await daemon.crashAndRestart();
    const second = await ask({ text: "And the gap?", code: "rows[1] - rows[0]" });
    expect(second.output).toMatchObject({ value: "1001", freshInterpreter: false });
  });

  test("answers again from the variables that the first answer had", async () => {
    const { ask, regenerate } = open();
    await ask({ text: "Load the prices", code: "let prices = [100, 200]" });
    const first = await ask({ text: "Double them", code: "prices = prices.map((p) => p * 2); prices.join()" });
    expect([first.output?.value, (await regenerate()).output?.value]).toEqual(["'200,400'", "'200,400'"]);
  });

  test("hands a file to its user, and to no one else", async () => {
    const { ask, chatId, close } = open();
    const { answer } = await ask({ text: "A table, please", code: 'require("fs").writeFileSync("Q3 (é).csv", "a,b")' });
    await close();
    const response = await followLink(chatId, answer, "ann");
    expect([response.headers.get("content-type"), await response.text()]).toEqual(["text/csv", "a,b"]);
    expect((await followLink(chatId, answer, "bob")).status).toBe(404);
    expect((await followLink(chatId, answer, undefined)).status).toBe(403);
  });

  test("shows the model an attached picture", async () => {
    const { ask, model } = open();
    const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
    const picture = { type: "file" as const, mediaType: "image/png", url: `data:image/png;base64,${png}` };
    await ask({ text: "What is this?", parts: [picture], code: "1" });
    expect(model.doStreamCalls[0]?.prompt.at(-2)?.content.at(-1)).toMatchObject({
      type: "file",
      mediaType: "image/png",
    });
  });

  test.each(["uploads-private", "uploads/../private"])("fetches no attachment from %s, and goes on", async (folder) => {
    const { put, requested } = await startStorage();
    const turn = await open().ask({ text: "Read it", parts: [put("a.csv", "secret", folder)], code: "6 * 7" });
    expect(turn).toMatchObject({ answer: "The answer is 42.", attachmentError: { data: { filename: "a.csv" } } });
    expect(requested).toEqual([]);
  });

  test("names an attachment that is too large, however well it compresses", async () => {
    const { put } = await startStorage();
    const turn = await open().ask({ text: "Read it", parts: [put("a.csv", Buffer.alloc(257 * 2 ** 20))], code: "1" });
    expect(turn.attachmentError).toMatchObject({ data: { filename: "a.csv", problem: "it is larger than 256 MiB" } });
  });

  test("gives an unverified user neither the model nor a session", async () => {
    const { ask, model } = open({ clientData: { userId: "bob", signature: "made up" } });
    expect((await ask({ text: "Hello", code: "1" })).error).toContain("not verified");
    expect(model.doStreamCalls).toEqual([]);
    expect(await new Plimsoll().sessions({ user: "bob" })).toEqual([]);
  });

  test("runs nothing on a wasm daemon in production", async () => {
    const { output, error } = await open({ taskContext: production }).ask({ text: "Hello", code: "1" });
    expect(output).toBeUndefined();
    expect(error).toMatch(/^Nothing ran: .*kernel/);
  });
});

describe("check-sandbox", () => {
  const run = (options?: MockTaskContextOptions) =>
    runInMockTaskContext(
      ({ ctx }) =>
        resourceCatalog.getTask(checkSandbox.id)?.fns.run(undefined, { ctx, signal: new AbortController().signal }),
      options,
    );

  test("proves that two cells share an interpreter, and leaves no session behind", async () => {
    const before = await new Plimsoll().sessions();
    const receipt = expect.stringMatching(/^[\da-f]{64}$/);
    expect(await run()).toEqual({ sharedInterpreter: true, isolation: "process", receipts: [receipt, receipt] });
    expect(await new Plimsoll().sessions()).toHaveLength(before.length);
  });

  test("fails if the daemon is below the floor", async () => {
    await expect(run(production)).rejects.toMatchObject({ nothingRan: true, reason: "isolation" });
  });
});

describe("the floor", () => {
  test.each([
    ["DEVELOPMENT", undefined, "kernel"],
    ["DEVELOPMENT", "process", "process"],
    ["STAGING", "container", "container"],
    ["PRODUCTION", "container", "kernel"],
    ["PRODUCTION", "vm", "vm"],
  ] as const)("in %s, set to %s, is %s", async (type, setting, expected) => {
    vi.stubEnv("ANALYST_MIN_ISOLATION", setting);
    expect(await runInMockTaskContext(floor, { ctx: { environment: { type } } })).toBe(expected);
  });

  test("is production's outside a task", () => {
    expect(floor()).toBe("kernel");
  });

  test("cannot be mistyped", () => {
    vi.stubEnv("ANALYST_MIN_ISOLATION", "kernal");
    expect(floor).toThrow("ANALYST_MIN_ISOLATION must be one of");
  });
});

describe("a signature", () => {
  test("holds for one user, one chat and one secret", () => {
    const signed = signChat("ab", "c");
    const check = (chatId: string, clientData: unknown) => () => verifiedUser({ chatId, clientData });
    expect(check("ab", signed)()).toBe("c");
    expect(check("other", signed)).toThrow("not verified");
    expect(check("a", { ...signed, userId: "bc" })).toThrow("not verified");
    for (const bad of [
      undefined,
      null,
      "c",
      { userId: "c" },
      { ...signed, userId: "d" },
      { ...signed, signature: "é" },
    ]) {
      expect(check("ab", bad)).toThrow("not verified");
    }
    vi.stubEnv("CHAT_SIGNING_SECRET", crypto.randomUUID());
    expect(check("ab", signed)).toThrow("not verified");
  });

  test.each([undefined, "short"])("needs a real secret, not %s", (secret) => {
    vi.stubEnv("CHAT_SIGNING_SECRET", secret);
    expect(() => signChat("chat", "ann")).toThrow("CHAT_SIGNING_SECRET");
  });
});
