// Builds elements. Strings only ever become text nodes, so a user's names cannot become markup.

export type Child = Node | string | false;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== false));
  return node;
}

export function section(title: string, explanation: string, ...content: Child[]): HTMLElement {
  const node = element("section", "", element("h2", "", title), element("p", "hint", explanation), ...content);
  node.id = title.toLowerCase().replace(/\W+/g, "-");
  return node;
}

/** Shares of the full width, side by side, each with the class that colours it. */
export function bar(...parts: [share: number, colour: string][]): HTMLElement {
  const piece = ([share, colour]: [number, string]): HTMLElement => {
    const node = element("span", colour);
    node.style.width = `${share * 100}%`;
    return node;
  };
  return element("div", "bar", ...parts.map(piece));
}

export function key(colour: string, label: string): HTMLElement {
  const swatch = element("i", "");
  swatch.style.background = colour;
  return element("span", "key", swatch, label);
}

/** One of them is pressed at a time. */
export function choices(labels: string[], choose: (index: number) => void): HTMLElement {
  const buttons = labels.map((label) => element("button", "", label));
  const press = (index: number): void => {
    for (const [at, button] of buttons.entries()) button.setAttribute("aria-pressed", String(at === index));
    choose(index);
  };
  for (const [at, button] of buttons.entries()) button.addEventListener("click", () => press(at));
  press(0);
  return element("div", "choices", ...buttons);
}

export function largest(values: Iterable<number | null>): number {
  let most = 0;
  for (const value of values) most = Math.max(most, value ?? 0);
  return most;
}
