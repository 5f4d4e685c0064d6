import { expect, test } from "vitest";
import { sandboxLinks } from "../src/index.js";
import { texts } from "./support/texts.js";

test.each([
  ["[Download](sandbox:/mnt/data/report.xlsx).", ["report.xlsx"]],
  ["![chart](sandbox:/work/out/a.png) and [b](sandbox:///mnt/data/b.csv)", ["out/a.png", "b.csv"]],
  ["[it](sandbox:/mnt/data/Q3 report (final).xlsx) (2 MB)", ["Q3 report (final).xlsx"]],
  ['[it](sandbox:/mnt/data/a.csv "The table")', ["a.csv"]],
  ["[it](<sandbox:/mnt/data/a b.csv>)", ["a b.csv"]],
  ["[sandbox:/mnt/data/a.csv](sandbox:/mnt/data/a.csv)", ["a.csv", "a.csv"]],
  [
    "[it](sandbox:/mnt/data/ventes%20%C3%A9t%C3%A9.csv), [or](sandbox:/mnt/data/100%.csv)",
    ["ventes été.csv", "100%.csv"],
  ],
  [
    "See sandbox:/mnt/data/a(1).csv, (or sandbox:/mnt/data/b.csv) or **sandbox:/mnt/data/c.csv**.",
    ["a(1).csv", "b.csv", "c.csv"],
  ],
  ['`sandbox:/mnt/data/a b.csv` <a href="sandbox:/mnt/data/c d.csv">', ["a b.csv", "c d.csv"]],
  ["文件在 sandbox:/mnt/data/报告.xlsx。请下载", ["报告.xlsx"]],
  ["sandbox:/etc/passwd, sandbox:/mnt/data/ and mysandbox:/mnt/data/a", []],
])("the links in %s", (text, paths) => {
  expect(sandboxLinks(text).map(({ path }) => path)).toEqual(paths);
});

test("fuzz: links are in order, do not overlap, and span their prefix and path", () => {
  let found = 0;
  for (const text of texts([
    "sandbox:/mnt/data/",
    "sandbox:/work/a",
    "](",
    ")",
    "(",
    "<",
    ">",
    '"',
    " ",
    "\n",
    ".",
    "%",
  ])) {
    let previousEnd = 0;
    for (const { path, start, end } of sandboxLinks(text)) {
      expect(start).toBeGreaterThanOrEqual(previousEnd);
      expect([`sandbox:/mnt/data/${path}`, `sandbox:/work/${path}`]).toContain(text.slice(start, end));
      expect(path).toMatch(/^.+$/);
      previousEnd = end;
      found++;
    }
  }
  expect(found).toBeGreaterThan(1000);
});
