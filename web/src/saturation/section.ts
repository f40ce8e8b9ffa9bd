// The section on the job's GPUs.

import { type Child, element, section } from "../dom";
import type { PageReport } from "../generated/types";
import type { Range } from "../numbers";
import { showTable } from "../table";
import { timeLegend } from "./grades";
import { bandChart, gpuHeatMap } from "./plots";

const ABOUT_BANDS =
  "The line is the median of the GPUs, and the band runs from their 10th to their 90th percentile. The bars at the " +
  "right show how much of the time each level held. Start-up is hatched, and is in no mean or histogram.";

export function saturationSection({ gpus, job }: PageReport): Child {
  if (!gpus) return false;
  const { saturation, time_split, table } = gpus;
  const range: Range = [job.from_s, job.to_s];
  return section(
    "GPU saturation",
    "The GPUs that the job held or was free to use, after start-up.",
    ...saturation.notes.map((note) => element("p", "", note)),
    time_split.length > 0 && timeLegend(time_split),
    showTable(table),
    element("h3", "", "Over time"),
    element("p", "hint", ABOUT_BANDS),
    element("div", "gallery", ...saturation.metrics.map((metric) => bandChart(saturation, range, metric))),
    element("h3", "", "Each GPU over time"),
    element("div", "gallery", ...saturation.maps.map((layer) => gpuHeatMap(saturation, range, layer))),
  );
}
