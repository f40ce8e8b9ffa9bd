// The two verdicts on the GPUs, and the bar of what they spent their time on.

import type { Report } from "../data/report";
import { GRADES, type Idle, type Verdict } from "../data/saturation";
import { bar, button, type Child, element } from "../dom";
import { percent } from "../units";

/** Each with the class that colours it. */
const parts = (idle: Idle): [share: number, colour: string, name: string][] => [
  [1 - idle.total, "transfer", "busy"],
  [idle.mpi, "wait", "idle: ranks in MPI"],
  [idle.computing, "compute", "idle: host computing"],
  [idle.off_cpu, "collective", "idle: off the CPU"],
  [idle.unused, "unused", "unused"],
];

export const timeBar = (idle: Idle): HTMLElement =>
  bar(...parts(idle).map(([share, colour]): [number, string] => [share, colour]));

export function timeLegend(idle: Idle): HTMLElement {
  const present = parts(idle).filter(([share]) => share >= 0.0005);
  const keys = present.map(([share, colour, name]) =>
    element("span", "key", element("i", colour), `${percent(share)} ${name}`),
  );
  return element("p", "legend", ...keys);
}

function tile({ title, meaning, mean, grade, limits }: Verdict): HTMLElement {
  const scale = GRADES.map((name, at) => `${name} ${at < 3 ? "≤" : ">"} ${100 * limits[Math.min(at, 2)]} %`);
  return element(
    "div",
    `grade is-${grade}`,
    element("b", "", title),
    element("strong", "", grade ? `${percent(mean)} ${grade}` : "not measured"),
    element("div", "hint", meaning),
    element("div", "hint", scale.join(" · ")),
  );
}

export function grades({ saturation }: Report): Child {
  if (!saturation) return false;
  const { utilisation, arithmetic, idle } = saturation;
  const more = button("See each GPU", () => document.getElementById("gpu-saturation")?.scrollIntoView());
  const legend = idle ? timeLegend(idle) : element("p", "legend");
  legend.append(more);
  const tiles = element("div", "columns", tile(utilisation), tile(arithmetic));
  return element("div", "grades", tiles, idle !== null && timeBar(idle), legend);
}
