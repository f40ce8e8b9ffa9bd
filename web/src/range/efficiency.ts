// The efficiency tree.

import type { Efficiency } from "../data/report";
import { bar, element, section } from "../dom";
import { percent } from "../units";

const NO_REPLAY = "It needs single calls of every rank, and this time has none.";

export const MEANINGS: Record<keyof Efficiency, [title: string, meaning: string]> = {
  parallel: ["Parallel efficiency", "The share of the time that the average rank spends computing."],
  load_balance: ["Load balance", "Mean over longest compute time. It falls when some ranks have more to do."],
  communication: [
    "Communication",
    "Longest compute time over run time. It falls when even the busiest rank is in MPI.",
  ],
  serialisation: ["Serialisation", "What is left after ranks wait for each other in turn, even on an ideal network."],
  transfer: ["Transfer", "How long this would take on an ideal network, as a share."],
};

export function efficiencySection(efficiency: Efficiency): HTMLElement {
  const branch = (name: keyof Efficiency, ...parts: HTMLElement[]): HTMLElement => {
    const [[title, meaning], value] = [MEANINGS[name], efficiency[name]];
    const isUnreplayed = value === null && (name === "transfer" || name === "serialisation");
    const row = element(
      "div",
      `metric is-${name}`,
      element("span", "", title),
      element("strong", "", percent(value)),
      bar([value ?? 0, "compute"]),
      element("span", "hint", isUnreplayed ? `${meaning} ${NO_REPLAY}` : meaning),
    );
    return element("li", "", row, parts.length > 0 && element("ul", "", ...parts));
  };
  const communication = branch("communication", branch("serialisation"), branch("transfer"));
  const tree = element("ul", "tree", branch("parallel", branch("load_balance"), communication));
  return section("Efficiency", "Each is the product of those under it, and 100 % is ideal.", tree);
}
