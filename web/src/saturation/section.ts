import type { Range, Report } from "../data/report";
import type { GpuUse, Idle } from "../data/saturation";
import { type Child, element, section } from "../dom";
import { type Column, numeric, table, text } from "../table";
import { energy, percent, ranges } from "../units";
import { timeBar, timeLegend } from "./grades";
import { band, map } from "./plots";

const BANDS =
  "The line is the median of the GPUs, and the band runs from their 10th to their 90th percentile. The bars at the " +
  "right show how much of the time each level held. Start-up is hatched, and is in no mean or histogram.";

const idle = (title: string, part: keyof Idle, meaning: string): Column<GpuUse> =>
  numeric(title, (gpu) => gpu.idle?.[part] ?? null, percent, meaning);

const COLUMNS: Column<GpuUse>[] = [
  text("GPU", (gpu) => gpu.label),
  text("Ranks", (gpu) => ranges(gpu.ranks)),
  text("", (gpu) => gpu.idle !== null && timeBar(gpu.idle)),
  numeric("Busy", (gpu) => gpu.utilisation, percent),
  idle("MPI", "mpi", "Idle while its ranks waited in MPI."),
  idle("Host", "computing", "Idle while they computed on the host."),
  idle("Off CPU", "off_cpu", "Idle while they slept, waited for a file or lacked a core."),
  idle("Unused", "unused", "Idle with no rank using it."),
  numeric("Arithmetic", (gpu) => gpu.arithmetic, percent),
  numeric("Energy", (gpu) => gpu.energy_j, energy),
];

export function saturationSection({ saturation, job }: Report): Child {
  if (!saturation) return false;
  const range: Range = [job.from_s, job.to_s];
  return section(
    "GPU saturation",
    "The GPUs that the job held or was free to use, after start-up.",
    ...saturation.notes.map((note) => element("p", "", note)),
    saturation.idle !== null && timeLegend(saturation.idle),
    table(saturation.gpus, COLUMNS),
    element("h3", "", "Over time"),
    element("p", "hint", BANDS),
    element("div", "gallery", ...saturation.metrics.map((metric) => band(saturation, range, metric))),
    element("h3", "", "Each GPU over time"),
    element("div", "gallery", ...saturation.maps.map((layer) => map(saturation, range, layer))),
  );
}
