// Builds elements. Strings only ever become text nodes, so a user's names cannot become markup.

export type Child = Node | string | false;

/** A name must not turn the sentence around it backwards. */
function shown(children: Child[]): (Node | string)[] {
  const spelled = (control: string): string => `\\u{${control.charCodeAt(0).toString(16)}}`;
  const present = children.filter((child) => child !== false);
  return present.map((child) => (typeof child === "string" ? child.replace(/\p{Bidi_Control}/gu, spelled) : child));
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...shown(children));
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

export function button(label: string, act: () => void, hint = ""): HTMLButtonElement {
  const node = element("button", "", label);
  node.addEventListener("click", act);
  if (hint) node.title = hint;
  return node;
}

/** One of them is pressed at a time. */
export function choices<Key>(options: [Key, string][], chosen: Key, choose: (key: Key) => void): HTMLElement {
  const choice = ([key, label]: [Key, string]): HTMLElement => {
    const node = button(label, () => choose(key));
    node.setAttribute("aria-pressed", String(key === chosen));
    return node;
  };
  return element("div", "choices", ...options.map(choice));
}

/** Keeps the keyboard's place, if the control that had it comes back under the same name. */
export function refill(node: HTMLElement, children: Child[]): void {
  const controls = (): HTMLElement[] => [...node.querySelectorAll<HTMLElement>("button, summary")];
  const focused = controls().find((control) => control === document.activeElement)?.textContent;
  node.replaceChildren(...shown(children));
  if (focused)
    controls()
      .find((control) => control.textContent === focused)
      ?.focus({ preventScroll: true });
}
