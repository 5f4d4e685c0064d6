import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { ReadFileResponseSchema } from "../src/gen/plimsoll/v1/service_pb.js";
import { downloadFile, fileResponse, readRange, removeFiles, type Session, uploadFile } from "../src/index.js";
import { hash } from "../src/record/digest.js";
import { editAnswer, editRunAnswer, flipByte, loseAnswer, on } from "./support/meddlers.js";
import { failure, refused, unverified, useRig } from "./support/rig.js";

const rig = useRig();
const MiB = 2 ** 20;

async function downloaded(session: Session, path: string): Promise<Buffer> {
  const { body } = await downloadFile(session, path);
  return Buffer.from(await new Response(body).arrayBuffer());
}

test("files go in and come out with any bytes, and a write joins the chain", async () => {
  const session = await rig.client.openSession();
  await session.writeFiles({ "in/ventes été.bin": new Uint8Array([255, 0]) });
  const result = await session.run({
    language: "typescript",
    files: { "note.txt": "\uFEFFé" },
    code: `import fs from "node:fs";
      const bytes: Uint8Array = fs.readFileSync("in/ventes été.bin");
      fs.writeFileSync("out", bytes.reverse());
      display(bytes, "image/png");`,
  });
  expect(result.record.sequence).toBe(2);
  expect(result.displays).toEqual([{ mimeType: "image/png", data: new Uint8Array([0, 255]) }]);
  expect(await session.listFiles()).toEqual([
    { path: "in/ventes été.bin", size: 2 },
    { path: "note.txt", size: 5 },
    { path: "out", size: 2 },
  ]);
  expect(await session.readFile("out")).toEqual(new Uint8Array([0, 255]));
  await expect(session.readFile("missing")).rejects.toMatchObject({ nothingRan: true, code: "file_not_found" });
});

test("a result lists what the code changed, and its receipt covers the list", async () => {
  const session = await rig.client.openSession();
  expect(await session.writeFiles({ old: "1" })).not.toHaveProperty("files");
  const code = `var fs = require("fs"); fs.rmSync("old", { force: true }); fs.appendFileSync("/mnt/data/new", "ab")`;
  expect(await session.run({ code })).toMatchObject({
    files: [
      { path: "new", size: 2, sha256: await hash("ab"), removed: false },
      { path: "old", size: 0, sha256: "", removed: true },
    ],
    filesTotal: 2,
  });
  rig.proxy.meddle = editRunAnswer(({ result }) => result?.files.pop());
  expect(await failure(session.run({ code }))).toMatchObject(unverified("section"));
});

test("an upload of each kind of content is one call, whose receipt has the whole file's hash", async () => {
  const session = await rig.client.openSession();
  const large = randomBytes(9 * MiB);
  for (const [content, bytes] of [
    [large, large],
    [new Blob([large.subarray(1)]), large.subarray(1)],
    ["é", Buffer.from("é")],
    [new Blob([]), Buffer.of()],
  ] as const) {
    const { record } = await uploadFile(session, "/work/a", content);
    const { request } = await session.callAt(record.sequence);
    expect(request.upload).toEqual({ path: "/work/a", size: bytes.length, sha256: await hash(bytes) });
    expect((await downloaded(session, "a")).equals(bytes)).toBe(true);
  }
  await removeFiles(session, ["a"]);
  expect((await session.callAt(5)).request.remove).toEqual(["a"]);
  expect(await failure(downloadFile(session, "a"))).toMatchObject({ nothingRan: true, code: "file_not_found" });
});

test("an upload goes on after a lost answer, an abort and a crash of the daemon", async () => {
  const session = await rig.client.openSession();
  const content = randomBytes(18 * MiB);
  let parts = 0;
  rig.proxy.meddle = on("UploadPart", (call, forward) =>
    call.body.length > MiB && ++parts === 1 ? loseAnswer(call, forward) : forward(call),
  );
  const stop = new AbortController();
  const onProgress = (done: number) => done >= 8 * MiB && stop.abort();
  const stopped = await failure(uploadFile(session, "a", content, { signal: stop.signal, onProgress }));
  expect(stopped).toMatchObject({ nothingRan: true, code: "aborted" });
  expect(await session.listFiles()).toEqual([]);

  await rig.daemon.restart("SIGKILL");
  const progress: number[] = [];
  await uploadFile(await rig.direct.session(session.id), "a", content, {
    onProgress: (done) => progress.push(done / MiB),
  });
  expect(progress).toEqual([8, 12, 16, 18]);
  expect((await downloaded(session, "a")).equals(content)).toBe(true);
});

test("content that changes as it is sent is refused", async () => {
  const session = await rig.client.openSession();
  const content = randomBytes(5 * MiB);
  const error = await failure(uploadFile(session, "a", content, { onProgress: () => content.fill(0) }));
  expect(error).toMatchObject({ ...refused("request"), message: expect.stringContaining("may have changed") });
  expect(await session.listFiles()).toEqual([]);
});

test("a download fails before its end if the file changes, or a part is swapped", async () => {
  const session = await rig.client.openSession();
  const content = randomBytes(13 * MiB);
  await uploadFile(session, "a", content);
  const range = await readRange(session, "a", { offset: 13 * MiB - 2, length: 9 });
  expect(range).toEqual({
    content: new Uint8Array(content.subarray(-2)),
    fileSize: 13 * MiB,
    fileSha256: await hash(content),
  });

  const { body } = await downloadFile(session, "a");
  await session.run({ code: `require("fs").appendFileSync("a", "x")` });
  expect(await failure(new Response(body).arrayBuffer())).toMatchObject({ code: "file_changed" });

  // Each part matches its own hash, so only the check of the whole can tell.
  rig.proxy.meddle = on(
    "ReadFile",
    editAnswer(ReadFileResponseSchema, async (answer) => {
      flipByte(answer.content);
      answer.sha256 = await hash(answer.content);
    }),
  );
  let received = 0;
  const counting = new WritableStream<Uint8Array>({
    write(part) {
      received += part.length;
    },
  });
  const error = await failure((await downloadFile(session, "a")).body.pipeTo(counting));
  expect(error).toMatchObject({ name: "VerificationError", check: "output", nothingRan: true });
  expect(received).toBeLessThan(content.length);
});

test.each([
  ["out/Report.XLSX", /spreadsheetml/, `filename="Report.XLSX"; filename*=UTF-8''Report.XLSX`],
  ["page.html", /octet-stream/, `filename="page.html"; filename*=UTF-8''page.html`],
  ["a.svg", /octet-stream/, `filename="a.svg"; filename*=UTF-8''a.svg`],
  ["a.constructor", /octet-stream/, `filename="a.constructor"; filename*=UTF-8''a.constructor`],
  [`é'";\u202evsc.exe`, /octet-stream/, `filename="_____vsc.exe"; filename*=UTF-8''%C3%A9%27_%3B_vsc.exe`],
])("the response for %s has a safe type and name", async (path, type, name) => {
  const session = await rig.client.openSession();
  await session.writeFiles({ [path]: "<script>" });
  const response = await fileResponse(session, path);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": expect.stringMatching(type),
    "content-disposition": `attachment; ${name}`,
    "content-length": "8",
    "x-content-type-options": "nosniff",
  });
  expect(await response.text()).toBe("<script>");
});

test("bad arguments are refused by name", async () => {
  const session = await rig.client.openSession();
  for (const [call, problem] of [
    [() => uploadFile(session, "a", new ArrayBuffer(1) as never), "a Blob, a Uint8Array or a string"],
    [() => uploadFile(session, "../a", ""), "../a"],
    [() => uploadFile(session, "a", "", { progress() {} } as never), "unknown option"],
    [() => uploadFile({ id: session.id } as never, "a", ""), "a Plimsoll client opened"],
    [() => readRange(session, "a", { offset: -1, length: 1 }), "offset"],
    [() => readRange(session, "a", { offset: 0, length: 0 }), "length"],
    [() => removeFiles(session, "a" as never), "paths must be an array"],
  ] as const) {
    expect(await failure(call())).toMatchObject({ ...refused("request"), message: expect.stringContaining(problem) });
  }
});
