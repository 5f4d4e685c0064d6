/** The names between double braces in a sentence. With it, a missing or misspelt value fails to compile. */
type Placeholders<Sentence> = Sentence extends `${string}{{${infer Name}}}${infer After}`
  ? Name | Placeholders<After>
  : never;

/** Fills in a sentence of wording.gen.ts. A value that looks like a placeholder is left as it is. */
export function fill<Sentence extends string>(
  sentence: Sentence,
  values: Record<Placeholders<Sentence>, string | number>,
): string {
  return sentence.replace(/\{\{(\w+)\}\}/g, (_, name: Placeholders<Sentence>) => String(values[name]));
}
