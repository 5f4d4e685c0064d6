import { Access, type AccessOptions, accessOptionNames } from "../access.js";
import { Plimsoll } from "../client.js";
import { type CodeModeOptions, codeModeOptionNames, codeModeSettings } from "../code-mode/options.js";
import { languages } from "../enums.js";
import type { Isolation, Language, RunRecord, RunResult, SessionKey } from "../types.js";
import { floorOf, oneOf, onlyOptions, optionalFlag, optionalFunction, positiveInteger } from "../validate.js";
import * as wording from "../wording.gen.js";

/** The options of the code tool in every framework. */
export interface ToolOptions {
  /** Default: a client set up by `PLIMSOLL_URL` and `PLIMSOLL_TOKEN`. */
  client?: Plimsoll | undefined;
  /** The floor: below this tier nothing runs. Default: `kernel`. */
  minimumIsolation?: Isolation | undefined;
  /** The APIs that the model's code may call. Each must allow sessions. Default: none. */
  grants?: readonly string[] | undefined;
  /** Lets a conversation that began with fewer grants go on. It loses its variables once, and keeps its files. */
  widenGrants?: boolean | undefined;
  /**
   * The language of code for which the model names none. Of a list, it is the first that the daemon has. Default:
   * `javascript`.
   */
  defaultLanguage?: Language | readonly Language[] | undefined;
  /** The time limit of each call. Default: the daemon's. */
  timeoutMs?: number | undefined;
  /**
   * How much of a result's value, streams, error, text displays and API calls the model gets, in all. Default: 16,384.
   */
  maxOutputBytes?: number | undefined;
  /** Replaces the general account of the tool. The daemon's languages, packages, limits and APIs are still given. */
  description?: string | undefined;
  /**
   * Gets each verified record that the tool adds to a chain, a stopped call's too. It is awaited, and if it throws the
   * model gets an error in place of the result.
   */
  onRecord?: ((record: RunRecord, call: { key: SessionKey; result: RunResult }) => unknown) | undefined;
}

const optionNames = [
  "client",
  "minimumIsolation",
  ...accessOptionNames,
  "widenGrants",
  "defaultLanguage",
  "timeoutMs",
  "maxOutputBytes",
  "description",
  "onRecord",
  ...codeModeOptionNames,
];

/** What every adapter takes. `Context` is the second argument of the functions of the user. */
export type AnyToolOptions<Context> = Omit<ToolOptions, "grants"> &
  AccessOptions<Context> &
  CodeModeOptions<unknown, Context> & { user?: unknown };

export type ToolSettings<Context> = ReturnType<typeof toolSettings<Context>>;

/**
 * Checks the options and fills in their defaults. `adapterOptions` names the others that the framework's adapter takes.
 */
export function toolSettings<Context>(options: AnyToolOptions<Context>, adapterOptions: readonly string[]) {
  onlyOptions(options as Record<string, unknown>, [...adapterOptions, ...optionNames]);
  floorOf(options.minimumIsolation);
  return {
    client: options.client ?? new Plimsoll(),
    minimumIsolation: options.minimumIsolation ?? "kernel",
    access: new Access(options, options.user !== undefined),
    widenGrants: optionalFlag("widenGrants", options.widenGrants),
    defaultLanguages: languageList(options.defaultLanguage ?? "javascript"),
    timeoutMs: positiveInteger("timeoutMs", options.timeoutMs),
    maxOutputBytes: positiveInteger("maxOutputBytes", options.maxOutputBytes) ?? 16_384,
    description: options.description ?? wording.description,
    onRecord: optionalFunction("onRecord", options.onRecord),
    ...codeModeSettings(options),
  };
}

function languageList(given: Language | readonly Language[]): [Language, ...Language[]] {
  const [first, ...others] = [given].flat();
  for (const language of [first, ...others]) oneOf("defaultLanguage", languages, language as Language);
  return [first as Language, ...others];
}
