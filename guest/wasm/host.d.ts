// The host functions that providers/wasm gives to the scripts. Those for Intl and for the web globals are
// declared in their own folders. There is no host.js: requiring any file of that name gives all of them.

/** Evaluates a module's bytecode to the function that wraps it. */
export function load(
  bytecode: Uint8Array | undefined,
): (require: (specifier: string) => unknown, module: { exports: unknown }, builtins: object) => void;
/** Joins a relative specifier to the name of the module that has it. */
export function resolve(from: string, specifier: string): string;

/** The engine's number for the kind of an object, which no code can fake. */
export function classId(value: unknown): number;
/** 0 for pending, 1 for fulfilled, 2 for rejected, and -1 if the value is not a promise. */
export function promiseState(value: unknown): number;
export function promiseResult(promise: unknown): unknown;
export function proxyTarget(proxy: unknown): object;

/** Milliseconds since the epoch, with their fraction. */
export function now(): number;
/** Where a deterministic cell's clock started, or -1. */
export function fixedClock(): number;
/** At most 1 MiB of random bytes. */
export function random(length: number): Uint8Array<ArrayBuffer>;

/** The size of the interpreter's memory. */
export function memoryBytes(): number;

export type Format = "gzip" | "zlib" | "raw";
/** Each throws if its result would have more than `limit` bytes. */
export function compress(format: Format, data: Uint8Array, limit: number, level: number): Uint8Array<ArrayBuffer>;
export function decompress(format: Format, data: Uint8Array, limit: number): Uint8Array<ArrayBuffer>;

/** Writes to stdout (1) or stderr (2). */
export function write(stream: 1 | 2, data: string | Uint8Array): void;
export function display(mimeType: string, data: string | Uint8Array): void;
/**
 * Starts an API call, whose answer comes by the operation `deliver`. The message is `header` followed by `body`.
 * It throws if the message is too large, or too much is outstanding. `exact` says that the script keeps large
 * integers whole, which the first release's did not.
 */
export function send(id: number, header: string | Uint8Array, body?: string | Uint8Array, exact?: 1): void;
/** Whether the text has 16 digits in a row, and so perhaps an integer that a number cannot hold. */
export function hasLongNumber(text: string): boolean;
/** Ends the cell with its value, and a non-zero status if it set one. */
export function succeed(value: string, status: number): void;
/** Ends the cell with its error. */
export function fail(name: string, message: string, stack: string): void;
/** Ends the cell with a status. */
export function exit(status: number): void;

/** In a trial, writes this tick's observation as float64. It returns nothing once the episode is over. */
export function observe(into: Uint8Array): true | undefined;
/** Gives the controller's answer to the last observation, as float64. */
export function act(action: Uint8Array): void;
/** Ends the episode with the controller to blame. */
export function fault(problem: string): void;

// The file system. Paths are absolute, and a failure throws an error whose `code` is the errno's name.

/** Returns a string only if `asText` is set and the file is valid UTF-8. */
export function fsRead(path: string, asText: boolean): string | Uint8Array<ArrayBuffer>;
/** Reads at most 1 MiB. */
export function fsReadAt(path: string, position: number, length: number): Uint8Array<ArrayBuffer>;
export function fsWrite(path: string, data: string | Uint8Array, append: boolean): void;
export function fsStat(path: string): { directory: boolean; size: number; modified: number };
export function fsList(path: string): string[];
export function fsMkdir(path: string): void;
export function fsRemove(path: string): void;
export function fsRename(from: string, to: string): void;

// Modules.

/** Takes a CommonJS module's variables, and then its `import.meta`. Returns the module's code. */
export type Wrapper = (...variables: unknown[]) => () => void;
/** The names of the npm packages, joined by commas. */
export function packageNames(): string;
/** The ID of the module that a specifier names, or "". `from` is the ID of the module that has it, or "" for a cell. */
export function packageResolve(from: string, specifier: string): string;
export function packageCompile(id: string): Wrapper;
export function fileCompile(path: string): Wrapper;
export function fileDigest(path: string): string;
