/** A falsy child is left out, so that a caller can write `condition && child`. */
type Child = Node | string | false | undefined;

/** Makes an element. A string child is always text, and never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className = "", ...children: Child[]) {
  const created = document.createElement(tag);
  if (className) created.className = className;
  created.append(...children.filter((child): child is Node | string => Boolean(child)));
  return created;
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  const created = element("button", "quiet", label);
  created.type = "button";
  created.addEventListener("click", onClick);
  return created;
}

/** Finds an element of index.html, and checks its type. */
export function byId<Kind extends Element>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

/** A list of calls under a summary. A long one starts closed. */
export function callList(summary: string, calls: HTMLElement[]): HTMLElement {
  const view = element("details", "calls", element("summary", "", summary), element("ul", "", ...calls));
  view.open = calls.length <= 10;
  return view;
}
