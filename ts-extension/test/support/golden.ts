// Reads the cases that the TypeScript tool shares with the MCP tool, and gives their inputs to the TypeScript tool.
// internal/cli/mcptool/golden_test.go describes the fields.

import { readFileSync } from "node:fs";
import { NotDispatchedError } from "../../src/errors.js";
import type { Description, Isolation, Language, Plimsoll, RunResult, StoredCall } from "../../src/index.js";
import { CodeTool } from "../../src/tool/code-tool.js";
import { type ExecuteCodeInput, parseInput } from "../../src/tool/input.js";
import type { ToolOptions } from "../../src/tool/options.js";
import { forModel } from "../../src/tool/output.js";
import { pixel } from "./rig.js";

interface GoldenGuide {
  name: string;
  languages: Language[];
  projects?: boolean;
  packages?: Partial<Record<Language, string[]>>;
  timeoutMs: number;
  memoryBytes: number;
  diskBytes: number;
  grants?: Description["grants"];
  sees: string[];
}

interface GoldenResult
  extends Partial<Pick<RunResult, "outcome" | "exitCode" | "value" | "stdout" | "stderr" | "error" | "calls">> {
  state?: Partial<RunResult["state"]>;
  displays?: { mimeType: string; text?: string; plainText?: string; base64?: string; padding?: number }[];
}

interface GoldenCall {
  code: string;
  language?: Language;
  restart?: boolean;
  error?: string;
  expired?: boolean;
  stopped?: boolean;
  result: GoldenResult;
  notice?: string;
}

export const golden: {
  guides: GoldenGuide[];
  handOver: { sdk: string; mcp: string };
  inputs: { code: string; language?: Language; defaultLanguage?: Language; runs: string; as: string }[];
  results: { name: string; maxOutputBytes: number; result: GoldenResult; sees: unknown; images: number }[];
  conversations: { name: string; calls: GoldenCall[] }[];
  floorRefusals: { floor: Isolation; problem: string; sdk: string }[];
} = JSON.parse(readFileSync(new URL("../../../internal/cli/mcptool/testdata/golden.json", import.meta.url), "utf8"));

/** The tool on a stand-in for the client, which needs only the methods that the case uses. */
function toolOn(client: object, options: ToolOptions): CodeTool<undefined> {
  return new CodeTool({ client: client as Plimsoll, ...options }, []);
}

function toResult(short: GoldenResult, sessionSha256: string, sequence: number): RunResult {
  const stream = (text = "") => ({ head: Buffer.from(text), tail: Buffer.of(), totalBytes: Buffer.byteLength(text) });
  const displays = (short.displays ?? []).map(({ mimeType, text = "", base64, padding }) => {
    const data = base64 ? Buffer.from(base64, "base64") : Buffer.from(text);
    return { mimeType, data: padding ? Buffer.concat([data, Buffer.alloc(padding), data]) : data };
  });
  return {
    outcome: "ok",
    exitCode: 0,
    value: "",
    stdout: "",
    calls: [],
    ...short,
    raw: { stdout: stream(short.stdout), stderr: stream(short.stderr) },
    displays,
    displayTexts: short.displays?.map(({ plainText = "" }) => plainText),
    state: { freshInterpreter: false, stateKept: false, filesPersist: false, rolledBack: false, ...short.state },
    isolation: "process",
    record: { sessionSha256, sequence, recordSha256: "digest" },
  } as unknown as RunResult;
}

/** Returns the lines of the tool's description. */
export async function descriptionFor(guide: GoldenGuide): Promise<string[]> {
  const { languages, projects, timeoutMs, memoryBytes, diskBytes, grants = [] } = guide;
  const packages = languages.flatMap((language) =>
    (guide.packages?.[language] ?? []).map((entry) => {
      const [name, version = ""] = entry.split(" ");
      return { language, name, version };
    }),
  );
  const limits = { defaultTimeoutMs: timeoutMs, memoryBytes, diskBytes };
  const mainPackages = packages.filter(({ name }) => !name?.startsWith("-"));
  const describe = async () => ({ sessions: true, languages, projects, packages, mainPackages, limits, grants });
  const tool = toolOn({ describe }, { grants: grants.map(({ name }) => name) });
  return tool.description(await tool.guide()).split("\n");
}

/** Makes the calls in one conversation, and returns what the model sees of each. */
export async function seenIn(calls: GoldenCall[], maxOutputBytes?: number) {
  let current: { call: GoldenCall; stopper: AbortController };
  let sessionsOpened = 0;

  async function openSession() {
    sessionsOpened++;
    const sessionSha256 = `session ${sessionsOpened}`;
    const firstCall = current.call;
    const stored: StoredCall[] = [];
    return {
      id: sessionSha256,
      runProject() {
        return this.run({});
      },
      async run({ language }: { language?: Language }) {
        const { call, stopper } = current;
        if (call.expired && call !== firstCall) {
          throw new NotDispatchedError("request", "the session is gone", { code: "session_not_found" });
        }
        if (call.stopped) stopper.abort();
        const result = toResult(call.result, sessionSha256, stored.length + 1);
        stored.push({ request: { code: call.code, language, files: {}, grants: [] }, result });
        return result;
      },
      callAt: async (sequence: number) => stored[sequence - 1],
    };
  }

  // ai-pictures.test.ts has a real daemon do this. Here it takes only what begins with a whole PNG.
  async function scalePicture(data: Uint8Array) {
    const small = Buffer.from(pixel, "base64");
    if (!small.equals(data.subarray(0, small.length))) throw new Error("the picture is damaged");
    return { mimeType: "image/png", data: small };
  }

  const conversation = toolOn({ openSession, scalePicture }, { maxOutputBytes }).conversation("key");
  const seen: ReturnType<typeof forModel>[] = [];
  for (const call of calls) {
    current = { call, stopper: new AbortController() };
    const output = await conversation.execute(
      { code: call.code, language: call.language, restart: call.restart },
      undefined,
      { signal: current.stopper.signal },
    );
    seen.push(forModel(output));
  }
  return seen;
}

/** Returns the message with which a call fails when the daemon is below the floor. */
export function floorRefusal(minimumIsolation: Isolation, problem: string): Promise<unknown> {
  const openSession = () => Promise.reject(new NotDispatchedError("isolation", problem));
  const conversation = toolOn({ openSession }, { minimumIsolation }).conversation("key");
  return conversation.execute({ code: "1" }, undefined).catch((error) => error.message);
}

/** Returns what the tool sends for an input. */
export async function sentFor(input: ExecuteCodeInput, defaultLanguage?: Language) {
  let sent: { runs: string; as: string } | undefined;
  const answer = (runs: string, as: string) => {
    sent = { runs, as };
    return toResult({}, "session", 1);
  };
  const openSession = async () => ({
    run: async ({ code, language }: { code: string; language: Language }) => answer(code, language),
    runProject: async ({ steps }: { steps: string[] }) => answer(steps.join(), "a step"),
  });
  // A framework parses the input before the tool does.
  await toolOn({ openSession }, { defaultLanguage }).conversation("key").execute(parseInput(input), undefined);
  return sent;
}
