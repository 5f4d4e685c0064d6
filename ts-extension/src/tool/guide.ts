// What a model is told about the tool.

import { NotDispatchedError } from "../errors.js";
import type { Description, Grant, Language } from "../types.js";

/** What is true of every daemon. */
export const defaultDescription = [
  "Runs code in a sandbox with no network, like a cell of a notebook.",
  "Returns what it printed and the value of its last expression.",
  "Top-level variables and files normally last from one call to the next. Each result says whether they did:",
  "freshInterpreter means that the call started with no earlier variables,",
  "stateKept and filesPersist that variables and files are there for the next call,",
  "and rolledBack that this call's changes were undone.",
  "What is passed to display(data, mimeType) is shown to the user, and you see it too if it is a picture.",
  "Long output is cut in the middle, so print only what you need.",
].join(" ");

/** What is true of one daemon. */
export interface Guide {
  languages: Language[];
  /** Its languages, packages and limits, and the tool's grants. */
  text: string;
}

/** An image can hold thousands, and the guide is sent with every step. */
const packagesShown = 100;

export function toGuide(
  daemon: Description,
  tool: { grants: readonly string[]; timeoutMs: number | undefined },
): Guide {
  const { languages, limits } = daemon;
  if (!daemon.sessions)
    throw new NotDispatchedError("unsupported", "the daemon has no sessions, which this tool needs");
  const grants = tool.grants.map((name) => usableGrant(daemon, name));
  const sandbox = [
    `Languages: ${languages.join(", ")}.`,
    ...languages.flatMap((language) => packagesLine(daemon, language)),
    ...(daemon.packages.some(({ name }) => name === "matplotlib")
      ? ["A matplotlib figure is displayed by itself."]
      : []),
    `Limits: ${(tool.timeoutMs ?? limits.defaultTimeoutMs) / 1000} s for a call, ` +
      `${mebibytes(limits.memoryBytes)} of memory, ${mebibytes(limits.diskBytes)} of files.`,
  ];
  const paragraphs = [sandbox.join("\n")];
  if (grants.length > 0) paragraphs.push(hostUsage(languages, grants), ...grants.map(grantText));
  return { languages, text: paragraphs.join("\n\n") };
}

function usableGrant({ grants }: Description, name: string): Grant {
  const grant = grants.find((each) => each.name === name);
  if (grant?.allowInSessions) return grant;
  const problem = grant ? "lacks allow_in_sessions, which this tool needs" : "is not one that this caller may use";
  throw new NotDispatchedError("permission", `the grant ${JSON.stringify(name)} ${problem}`);
}

function packagesLine({ packages }: Description, language: Language): string[] {
  const names = packages
    .filter((each) => each.language === language)
    .map(({ name, version }) => `${name} ${version}`.trimEnd());
  if (names.length > packagesShown) names.push(`and ${names.splice(packagesShown).length} more`);
  return names.length > 0 ? [`Packages for ${language} (no others can be installed): ${names.join(", ")}.`] : [];
}

function mebibytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toPrecision(6))} MiB`;
}

function hostUsage(languages: Language[], grants: Grant[]): string {
  return [
    "Code can call the API routes below through the global `host`. Give a path, never a URL or a credential.",
    "`await host.get(path, {query})`, `host.delete(path)` and `host.post|put|patch(path, body)` return the parsed body, " +
      "and throw an error with `status` and `body` unless the status is 2xx.",
    "`await host.request(method, path, {body, query, headers})` returns `{status, ok, headers, body, links}` " +
      "for any status; `links.next` is the path of the next page, if the API sends a Link header.",
    "Calls in `Promise.all` run in parallel.",
    languages.includes("python") &&
      "In Python `host` is synchronous and takes keywords: `host.get(path, query={...})`.",
    grants.length > 1 && "If two APIs have the same route, choose one with `host.use(name).get(path)`.",
    "In a route, {name} stands for a value, and the names after ? are the only query parameters allowed.",
    "An API call is never undone, even if the code then fails or is rolled back.",
  ]
    .filter(Boolean)
    .join("\n");
}

function grantText({ name, description, routes, declarations }: Grant): string {
  const title = [`API ${JSON.stringify(name)}`, description.trim()].filter(Boolean).join(": ");
  return [title, ...routes, ...(declarations.trim() ? [fenced(declarations.trim())] : [])].join("\n");
}

/** The fence is longer than any in the code, whose comments may hold Markdown. */
function fenced(code: string): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}ts\n${code}\n${fence}`;
}
