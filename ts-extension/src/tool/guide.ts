// What a model is told about the tool before it calls it.

import { NotDispatchedError } from "../errors.js";
import { fill } from "../fill.js";
import type { Description, Grant, Language } from "../types.js";
import * as wording from "../wording.gen.js";
import { andMore } from "./and-more.js";

/** What one daemon offers, in words for a model. */
export interface Guide {
  /** Its languages, and `shell` if it has one. */
  offered: string[];
  /** Whether a cell can restart its interpreter. */
  restart: boolean;
  /** Its languages, packages and limits, and the tool's grants. */
  text: string;
  /** The most that one request can write. */
  fileBytes: number;
  /** Whether one of the tool's grants has a route that needs approval. */
  approvals: boolean;
}

/** The limit for each language. An image can hold thousands, and the guide is sent to the model with every step. */
const packagesShown = 100;

/** Throws if the tool cannot work on this daemon, because it has no sessions or one of the grants is unusable. */
export function toGuide(
  daemon: Description,
  tool: { grants: readonly string[]; timeoutMs: number | undefined },
): Guide {
  const { languages, limits } = daemon;
  if (!daemon.sessions) {
    throw new NotDispatchedError("unsupported", "the daemon has no sessions, which this tool needs");
  }
  const grants = tool.grants.map((name) => usableGrant(daemon, name));

  const offered = daemon.projects ? [...languages, "shell"] : languages;
  const lines = [fill(wording.guideLanguages, { languages: offered.join(", ") })];
  if (daemon.projects) lines.push(wording.guideShell);
  lines.push(...languages.map((language) => packagesLine(daemon, language)));
  if (daemon.packages.some(({ name }) => name === "matplotlib")) lines.push(wording.guideMatplotlib);
  lines.push(
    fill(wording.guideLimits, {
      seconds: (tool.timeoutMs ?? limits.defaultTimeoutMs) / 1000,
      memory: mebibytes(limits.memoryBytes),
      disk: mebibytes(limits.diskBytes),
    }),
    wording.guideFiles,
    wording.sdkGuideHandOver,
  );

  const paragraphs = [lines.filter(Boolean).join("\n")];
  if (grants.length > 0) paragraphs.push(hostUsage(languages, grants), ...grants.map(grantText));
  return {
    offered,
    restart: daemon.restart ?? false,
    text: paragraphs.join("\n\n"),
    fileBytes: limits.fileBytes,
    approvals: grants.some(({ approvals }) => approvals),
  };
}

function usableGrant({ grants }: Description, name: string): Grant {
  const grant = grants.find((each) => each.name === name);
  if (grant?.allowInSessions) return grant;
  const problem = grant ? "lacks allow_in_sessions, which this tool needs" : "is not one that this caller may use";
  throw new NotDispatchedError("permission", `the grant ${JSON.stringify(name)} ${problem}`);
}

/** Empty for a language that has no packages. Two parts of a version are enough to know a package's interface. */
function packagesLine({ packages, mainPackages = packages }: Description, language: Language): string {
  const names = mainPackages
    .filter((each) => each.language === language)
    .map(({ name, version }) => `${name} ${version.split(".", 2).join(".")}`.trimEnd());
  if (names.length === 0) return "";
  const shown = andMore(names.slice(0, packagesShown), names.length);
  return fill(wording.guidePackages, { language, packages: shown.join(", ") });
}

function mebibytes(bytes: number): number {
  return Number((bytes / 2 ** 20).toPrecision(6));
}

/** Explains the global `host`, through which code calls the granted APIs. */
function hostUsage(languages: Language[], grants: Grant[]): string {
  const lines = [wording.hostIntroduction, wording.hostMethods, wording.hostRequest, wording.hostParallel];
  if (languages.includes("python")) lines.push(wording.hostPython);
  if (grants.length > 1) lines.push(wording.hostSeveralGrants);
  lines.push(wording.hostRoutes, wording.hostNeverUndone);
  return lines.join("\n");
}

function grantText({ name, description, routes, declarations }: Grant): string {
  const api = fill(wording.guideGrant, { name: JSON.stringify(name) });
  const title = [api, description.trim()].filter(Boolean).join(": ");
  const lines = [title, ...routes];
  const code = declarations.trim();
  if (code) lines.push(fenced(code));
  return lines.join("\n");
}

/** Makes a Markdown block of code. Its fence is longer than any in the code, whose comments may hold Markdown. */
function fenced(code: string): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}ts\n${code}\n${fence}`;
}
