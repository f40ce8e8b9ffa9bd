import { type Child, element, refill } from "./dom";
import { type Topic, watch } from "./state";

/** An element whose content is made anew whenever one of the topics changes. */
export function live(className: string, topics: Topic[], content: () => Child[]): HTMLElement {
  const node = element("div", className);
  watch(topics, () => refill(node, content()));
  return node;
}
