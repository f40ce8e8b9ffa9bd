// All that follows the selected time.

import type { Store } from "../data/store";
import { button, element } from "../dom";
import { live } from "../live";
import { change } from "../state";
import { selected } from "../timeline/scale";
import { period, seconds } from "../units";
import { efficiencySection } from "./efficiency";
import { flameSection } from "./flame";
import { matrixSection } from "./matrix";
import { callsSection, commandsSection, ranksSection, sitesSection, sizesSection, waitingSection } from "./tables";
import { matrixIn, meanStep, type Totals, totalsIn } from "./totals";

function totals(store: Store): Totals {
  const [{ report }, range] = [store, selected(store)];
  if (range) return totalsIn(report, store.finestOver(range), range);
  return { ...report, duration_s: report.job.duration_s, step_s: meanStep(store.whole, store.extent) };
}

function heading(store: Store, { step_s }: Totals): HTMLElement[] {
  const range = selected(store);
  const steps = step_s === null ? "" : `A step took ${seconds(step_s)} on average. `;
  if (!range) {
    const how = "Drag across the timeline to see these tables for any part of it.";
    return [element("b", "", "Tables for the whole run"), element("span", "hint", steps + how)];
  }
  const how = `Added up from bins of ${seconds(store.finestOver(range).bin_s)}; what an edge cuts is shared out by time.`;
  return [
    element("b", "", `Tables for ${period(range)}`),
    button("Show the whole run", () => change({ selection: null })),
    element("span", "hint", steps + how),
  ];
}

export function rangeSections(store: Store): HTMLElement {
  const banner = element("div", "sticky banner legend");
  const node = element(
    "div",
    "",
    banner,
    live("", ["selection", "sheets"], () => {
      const now = totals(store);
      banner.replaceChildren(...heading(store, now));
      if (!store.report.job.uses_mpi) return [commandsSection(now)];
      return [
        efficiencySection(now.efficiency),
        waitingSection(now),
        ranksSection(now),
        callsSection(now),
        sitesSection(now),
        sizesSection(now),
      ];
    }),
    live("", ["selection", "sheets", "ranks", "flame"], () => [flameSection(store)]),
    live("", ["selection", "sheets", "matrix", "theme"], () => {
      const [{ job, pairs }, range] = [store.report, selected(store)];
      if (!job.uses_mpi) return [];
      const matrix = range ? matrixIn(store.finestOver(range), range) : matrixIn(store.whole, store.extent);
      return [matrixSection(job.ranks, matrix, range ? undefined : pairs)];
    }),
  );
  node.id = "tables";
  return node;
}
