import { element } from "./dom";

const tooltip = element("div", "tooltip");
tooltip.setAttribute("role", "tooltip");

/** Shows lines about what is under the pointer, whose place is given within the node. The first is their heading. */
export function describeOnHover(node: HTMLElement, describe: (x: number, y: number) => string[] | null): void {
  node.addEventListener("pointermove", (event) => {
    const { left, top } = node.getBoundingClientRect();
    const [heading, ...lines] = (!event.buttons && describe(event.clientX - left, event.clientY - top)) || [];
    if (heading === undefined) return tooltip.remove();
    tooltip.replaceChildren(element("b", "", heading), ...lines.map((line) => element("div", "", line)));
    document.body.append(tooltip);
    const width = tooltip.offsetWidth;
    const height = tooltip.offsetHeight;
    const x = event.clientX + width + 34 > innerWidth ? event.clientX - width - 14 : event.clientX + 14;
    tooltip.style.left = `${Math.max(0, x)}px`;
    tooltip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - height - 4))}px`;
  });
  node.addEventListener("pointerleave", hideTooltip);
}

export const hideTooltip = (): void => tooltip.remove();
