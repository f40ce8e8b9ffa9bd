// The efficiency tree.

import { bar, element, section } from "../dom";
import { EFFICIENCY_TERMS } from "../generated/declarations";
import type { Efficiency } from "../generated/types";
import { percent } from "../units";

const NO_REPLAY = "It needs single calls of every rank, and this time has none.";

export function efficiencySection(efficiency: Efficiency): HTMLElement {
  const branch = (name: keyof Efficiency, ...children: HTMLElement[]): HTMLElement => {
    const { title, meaning } = EFFICIENCY_TERMS[name];
    const value = efficiency[name];
    const lacksReplay = value === null && (name === "transfer" || name === "serialisation");
    const row = element(
      "div",
      `metric is-${name}`,
      element("span", "", title),
      element("strong", "", percent(value)),
      bar([{ fraction: value ?? 0, fill: "compute" }]),
      element("span", "hint", lacksReplay ? `${meaning} ${NO_REPLAY}` : meaning),
    );
    return element("li", "", row, children.length > 0 && element("ul", "", ...children));
  };
  const communication = branch("communication", branch("serialisation"), branch("transfer"));
  const tree = element("ul", "tree", branch("parallel", branch("load_balance"), communication));
  return section("Efficiency", "Each is the product of those under it, and 100 % is ideal.", tree);
}
