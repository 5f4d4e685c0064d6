/** Yields the same 3,000 random joinings of these pieces on every run. */
export function* texts(pieces: string[]) {
  let seed = 7;
  const next = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let i = 0; i < 3000; i++) yield Array.from({ length: next(9) }, () => pieces[next(pieces.length)]).join("");
}
