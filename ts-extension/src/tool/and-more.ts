import { fill } from "../fill.js";
import * as wording from "../wording.gen.js";

/** Ends a list that names only some of `total` things with how many more there are. */
export function andMore(named: readonly string[], total: number): string[] {
  const count = total - named.length;
  return count > 0 ? [...named, fill(wording.andMore, { count })] : [...named];
}
