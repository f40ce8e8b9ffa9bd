// The two verdicts on the GPUs, and the bar of what they spent their time on.

import { bar, button, type Child, element } from "../dom";
import { GRADES } from "../generated/declarations";
import type { PageGpus, PageReport, Verdict } from "../generated/types";
import { percent } from "../units";

export function timeLegend(split: PageGpus["time_split"]): HTMLElement {
  const keys = split.map(([{ fill }, label]) => element("span", "key", element("i", fill), label));
  return element("p", "legend", ...keys);
}

function card({ title, meaning, mean, grade, limits }: Verdict): HTMLElement {
  const scale = GRADES.map((name, index) =>
    index < limits.length ? `${name} ≤ ${100 * limits[index]} %` : `${name} > ${100 * limits[index - 1]} %`,
  );
  return element(
    "div",
    `grade is-${grade}`,
    element("b", "", title),
    element("strong", "", grade ? `${percent(mean)} ${grade}` : "not measured"),
    element("div", "hint", meaning),
    element("div", "hint", scale.join(" · ")),
  );
}

export function grades({ gpus }: PageReport): Child {
  if (!gpus) return false;
  const { saturation, time_split } = gpus;
  const cards = element("div", "columns", card(saturation.utilisation), card(saturation.arithmetic));
  const timeBar = time_split.length > 0 && bar(time_split.map(([segment]) => segment));
  const legend = timeLegend(time_split);
  legend.append(button("See each GPU", () => document.getElementById("gpu-saturation")?.scrollIntoView()));
  return element("div", "grades", cards, timeBar, legend);
}
