import { expect, test } from "vitest";
import { useRig } from "./support/rig.js";

const rig = useRig();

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
