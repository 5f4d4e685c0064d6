// What each provider's API is sent of a chat's pictures.

import { generateText, type ModelMessage, stepCountIs } from "ai";
import { describe, expect, test } from "vitest";
import { type ExecuteCodeOutput, executeCode, withPictures } from "../src/ai.js";
import { Plimsoll } from "../src/index.js";
import { pictureSize } from "../src/pictures/size.js";
import { forModel } from "../src/tool/output.js";
import { withAttachments } from "../src/trigger.js";
import { png } from "./support/png.js";
import { type Json, type Provider, providers, scripted } from "./support/providers.js";
import { failure, refused, useRig } from "./support/rig.js";

const rig = useRig();

const wide = png(6000, 450);
const heavy = png(1000, 1000, { noisy: true });
const gif = Buffer.from("R0lGODlhAQABAIAAAP///wAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");
const ordinary = Array.from({ length: 22 }, (_, seed) => png(640, 480, { seed }));
const files = { "wide.png": wide, "heavy.png": heavy, "small.gif": gif };
const showFile = (name: string) => `display(require("fs").readFileSync("${name}"), "image/${name.slice(-3)}")`;

const urlOf = (picture: Buffer) => `data:image/png;base64,${picture.toString("base64")}`;

function read(url: string) {
  const [, mimeType = "", base64 = ""] = /^data:(.*?);base64,(.*)$/.exec(url) ?? [];
  return { mimeType, ...pictureSize({ mimeType, data: Buffer.from(base64, "base64") }) };
}

/** Runs a chat in which the model displays the pictures of each step, and returns its last request. */
async function chat(provider: Provider, steps: string[][], wrap = withPictures, client = rig.direct) {
  const key = crypto.randomUUID();
  const session = await rig.direct.openSession({ key });
  await session.writeFiles({ ...files, ...Object.fromEntries(ordinary.map((file, index) => [`${index}.png`, file])) });
  const { model, requests } = await scripted(provider, steps);
  const result = await generateText({
    model: wrap(model),
    tools: { executeCode: executeCode({ client, key, minimumIsolation: "process" }) },
    prompt: "Draw.",
    stopWhen: stepCountIs(steps.length + 1),
  });
  expect(requests).toHaveLength(steps.length + 1);
  const outputs = result.steps.flatMap((step) => step.toolResults.map(({ output }) => output as ExecuteCodeOutput));
  const last = requests.at(-1) ?? "";
  const pictures = provider.pictures(JSON.parse(last));
  // What is left once the pictures are taken out, where the API takes them, must have no more of them.
  const rest = pictures.reduce((body, url) => body.replace(url.slice(url.indexOf(",") + 1), ""), last);
  return { body: JSON.parse(last) as Json, pictures, hasBase64Text: /[\w+/]{200}/.test(rest), outputs, session };
}

const unwrapped = ((model) => model) as typeof withPictures;
const ordinarySteps = ordinary.map((_, index) => [showFile(`${index}.png`)]);
const steps25 = [Object.keys(files).map(showFile), ...ordinarySteps];

describe.each(Object.entries(providers))("%s", (name, provider) => {
  test("gets all of 25 charts as pictures, within 2,000 pixels", async () => {
    const { pictures, hasBase64Text } = await chat(provider, steps25);
    expect(hasBase64Text).toBe(false);
    expect(pictures.slice(3)).toEqual(ordinary.map(urlOf));
    expect(pictures.slice(0, 3).map(read)).toEqual([
      { mimeType: "image/png", width: 2000, height: 150 },
      { mimeType: "image/jpeg", width: expect.any(Number), height: expect.any(Number) },
      { mimeType: "image/png", width: 1, height: 1 },
    ]);
  });

  const isChatCompletions = /Chat|compatible/.test(name);
  test(`without withPictures, gets ${isChatCompletions ? "base64 text" : "pictures too"}`, async () => {
    const { pictures, hasBase64Text } = await chat(provider, ordinarySteps.slice(0, 2), unwrapped);
    expect([pictures.length, hasBase64Text]).toEqual(isChatCompletions ? [0, true] : [2, false]);
  });

  test.each([0, 2])("gets only the newest %i if that is its limit", async (maxPictures) => {
    const limited = await chat(provider, ordinarySteps.slice(0, 3), (model) => withPictures(model, { maxPictures }));
    expect(limited.pictures).toEqual(ordinary.slice(3 - maxPictures, 3).map(urlOf));
    expect(limited.hasBase64Text).toBe(false);
    expect(JSON.stringify(limited.body).match(/A picture was left out/g)).toHaveLength(3 - maxPictures);
  });
});

test("on Chat Completions, a step's pictures follow all its results, and are marked as not the user's", async () => {
  const { body } = await chat(providers["OpenAI Chat Completions"], [[showFile("0.png"), "1", showFile("1.png")]]);
  expect(body.messages.map(({ role }: Json) => role)).toEqual(["user", "assistant", "tool", "tool", "tool", "user"]);
  expect(body.messages[2].content).toMatch(
    /^\{"outcome":"ok".*\}\nThe pictures of this result are in the next message/,
  );
  expect(body.messages[5].content.map(({ text, type }: Json) => text ?? type)).toEqual([
    expect.stringMatching(/Not from the user.*call_0_0/),
    "image_url",
    expect.stringMatching(/Not from the user.*call_0_2/),
    "image_url",
  ]);
});

test("the user gets the original of a scaled picture", async () => {
  const { outputs, session } = await chat(providers.Anthropic, [[showFile("wide.png")], [showFile("heavy.png")]]);
  expect(outputs[0]?.displays).toMatchObject([{ image: true, data: wide.toString("base64"), scaled: {} }]);
  expect(outputs[1]?.displays?.[0]).not.toHaveProperty("data");
  const { result } = await session.callAt(outputs[1]?.sequence ?? 0);
  expect(heavy.equals(result.displays[0]?.data ?? Buffer.of())).toBe(true);
});

test("a wide picture that has no copy is not sent: the daemon made none, or an earlier release stored it", async () => {
  const lacksScaling: typeof fetch = async (url, init) =>
    String(url).endsWith("/ScalePicture") ? new Response(null, { status: 404 }) : fetch(url, init);
  const client = new Plimsoll({ url: rig.daemon.url, token: rig.daemon.token, fetch: lacksScaling });
  const { pictures, outputs } = await chat(providers.Anthropic, [[showFile("wide.png")]], withPictures, client);
  expect(pictures).toEqual([]);
  expect(outputs[0]?.displays).toEqual([
    { mimeType: "image/png", bytes: wide.length, data: expect.any(String), image: true },
  ]);
  expect(forModel(outputs[0] as ExecuteCodeOutput).json.displays).toEqual([expect.stringContaining("too large")]);
});

const attached = (...pictures: Buffer[]): ModelMessage[] => [
  {
    role: "user",
    content: pictures.map((picture) => ({ type: "file", mediaType: "image/png", data: urlOf(picture) })),
  },
];

async function sent(messages: ModelMessage[]) {
  const { model, requests } = await scripted(providers.Anthropic, []);
  await generateText({ model: withPictures(model), messages });
  return providers.Anthropic.pictures(JSON.parse(requests[0] ?? ""));
}

test("a user's picture that is too wide or too heavy is scaled", async () => {
  const messages = attached(wide, png(2000, 2000, { noisy: true }), png(640, 480));
  const pictures = await sent(await withAttachments(messages, { client: rig.direct, user: "ann" }));
  expect(pictures.map(read)).toMatchObject([{ width: 2000 }, { mimeType: "image/jpeg" }, { width: 640 }]);
});

test("a request stays within the limits on a picture's sides among many, and on bytes", async () => {
  expect(await sent(attached(wide, ...ordinary.slice(0, 19)))).toHaveLength(20);
  expect(await sent(attached(wide, ...ordinary.slice(0, 20)))).toEqual(ordinary.slice(0, 20).map(urlOf));
  expect(await sent(attached(...Array(14).fill(heavy)))).toHaveLength(11);
  expect(await sent(attached(...Array(101).fill(png(1, 1))))).toHaveLength(100);
});

test("the daemon scales only whole pictures of a bounded size, and for no page", async () => {
  const damaged = Buffer.from(wide).fill(0, 100, 200);
  for (const data of [Buffer.from("<svg/>"), wide.subarray(0, -1), png(5001, 5000), damaged]) {
    expect(await failure(rig.direct.scalePicture(data))).toMatchObject(refused("request"));
  }
  const { token } = await (await rig.direct.openSession()).mintToken();
  const page = new Plimsoll({ url: rig.daemon.url, token });
  expect(await failure(page.scalePicture(wide))).toMatchObject(refused("permission"));
});

test("a model's ID, or a bad limit, is refused by name", () => {
  const model = providers.Anthropic.model({ baseURL: rig.daemon.url, apiKey: "none" });
  expect(() => withPictures("openai/gpt-5" as never)).toThrow(/gateway/);
  expect(() => withPictures(model, { maxPictures: -1 })).toThrow(/maxPictures/);
});
