import { type Child, element, replaceKeepingFocus } from "./dom";
import { subscribe, type Topic } from "./state";

/** An element whose content is made anew whenever one of the topics changes. */
export function reactive(className: string, topics: Topic[], content: () => Child[]): HTMLElement {
  const node = element("div", className);
  subscribe(topics, () => replaceKeepingFocus(node, content()));
  return node;
}
