// The browser's storage, which may be blocked or full. The page then works on, and forgets at a reload.

/** `sessionStorage` is one tab's, and `localStorage` is shared by all and outlasts them. */
type Area = "sessionStorage" | "localStorage";

/** Gives undefined if nothing is stored under the key. */
export function load(area: Area, key: string): unknown {
  try {
    return JSON.parse(window[area].getItem(key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Removes the key if the value is undefined. */
export function store(area: Area, key: string, value: unknown): void {
  try {
    if (value === undefined) window[area].removeItem(key);
    else window[area].setItem(key, JSON.stringify(value));
  } catch {
    // The value is still in the page.
  }
}

export function keysOf(area: Area): string[] {
  try {
    return Object.keys(window[area]);
  } catch {
    return [];
  }
}
