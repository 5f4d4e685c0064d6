// The functions that providers/wasm gives to the scripts.

/** Evaluates a module's bytecode to the function that wraps it. */
export function load(
  bytecode: Uint8Array | undefined,
): (require: (specifier: string) => unknown, module: { exports: unknown }) => void;
/** Joins a relative specifier to the name of the module that has it. */
export function resolve(from: string, specifier: string): string;
/** Writes to stdout (1) or stderr (2). */
export function write(stream: 1 | 2, data: string | Uint8Array): void;
/** Reports the cell's value. */
export function succeed(value: string): void;
/** Reports the cell's error. */
export function fail(name: string, message: string, stack: string): void;
