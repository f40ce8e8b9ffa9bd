// The tables that are of the whole run, whatever is selected.

import { cellsSection, offloadSection } from "./blocks";
import type { Efficiency, Report } from "./data/report";
import { type Child, element, section } from "./dom";
import { MEANINGS } from "./range/efficiency";
import { saturationSection } from "./saturation/section";
import { type Column, numeric, table, text } from "./table";
import { bytes, count, formats, number, percent, ranges, seconds } from "./units";

export function wholeRunSections(report: Report): Child[] {
  const sections = [
    cellsSection,
    offloadSection,
    saturationSection,
    phasesSection,
    regionsSection,
    valuesSection,
    worldsSection,
    hostsSection,
    gpusSection,
  ];
  const banner = element("div", "sticky banner legend", element("b", "", "Always for the whole run"));
  return [banner, ...sections.map((make) => make(report))];
}

function efficiencyColumn(name: keyof Efficiency): Column<Report["phases"][number]> {
  return numeric(MEANINGS[name][0], (phase) => phase.efficiency[name], percent, MEANINGS[name][1]);
}

function phasesSection({ phases }: Report): Child {
  return (
    phases.length > 1 &&
    section(
      "Phases",
      "The run, cut where its steps slowed or recovered, with the efficiencies of each part.",
      table(phases, [
        text("Phase", (phase) => phase.kind.replace("start_up", "start-up").replace("_", " ")),
        numeric("From", (phase) => phase.from_s, seconds),
        numeric("To", (phase) => phase.to_s, seconds),
        numeric("Steps", (phase) => phase.steps, count),
        numeric("Mean step", (phase) => phase.step_s, seconds),
        ...(["parallel", "load_balance", "serialisation", "transfer"] as const).map(efficiencyColumn),
      ]),
    )
  );
}

function regionsSection({ regions }: Report): Child {
  return (
    regions.length > 0 &&
    section(
      "Regions",
      "Time per rank in the program's own regions, with all that they contain.",
      table(regions, [
        text("Name", (region) => region.name),
        numeric("Count", (region) => region.count, count),
        numeric("Share", (region) => region.per_rank.share, percent),
        numeric("Median", (region) => region.per_rank.median_s, seconds),
        numeric("Most", (region) => region.per_rank.max_s, seconds),
        numeric("On rank", (region) => region.per_rank.max_rank, String),
      ]),
    )
  );
}

function valuesSection({ values }: Report): Child {
  return (
    values.length > 0 &&
    section(
      "Values",
      "The numbers that the program recorded, over all ranks.",
      table(values, [
        text("Name", (value) => value.name),
        numeric("Count", (value) => value.count, count),
        numeric("Least", (value) => value.min, number),
        numeric("Mean", (value) => value.mean, number),
        numeric("Most", (value) => value.max, number),
        numeric("Last", (value) => value.last, number),
      ]),
    )
  );
}

function worldsSection({ worlds, job }: Report): Child {
  return (
    worlds.length > 0 &&
    section(
      "Worlds",
      `Each spawn starts a world with ranks of its own. This page covers world ${job.world}; perfreport --world chooses another.`,
      table(worlds, [
        numeric("World", (world) => world.world, String),
        numeric("Ranks", (world) => world.ranks, count),
        numeric("In MPI", (world) => (world.wall_s > 0 ? Math.min(1, world.mpi_s / world.wall_s) : null), percent),
        numeric("Sent", (world) => world.bytes_sent, bytes),
        numeric("Received", (world) => world.bytes_received, bytes),
        text("Command", (world) => world.command),
      ]),
    )
  );
}

function hostsSection({ hosts, job }: Report): Child {
  const how =
    job.clock_error_s === null
      ? "by the time of day, with an unknown error"
      : `to within ${seconds(job.clock_error_s)}`;
  const clocks = job.clock_error_s === 0 ? "" : ` Their clocks are aligned ${how}.`;
  return section(
    "Hosts",
    `Each host as a whole, other jobs included.${clocks}`,
    table(hosts, [
      text("Host", (host) => host.host),
      text("Ranks", (host) => ranges(host.ranks)),
      numeric("Cores", (host) => host.cores, count),
      numeric("Busy", (host) => host.cpu_busy, percent, "The share of all cores' time that was in use."),
      numeric("Peak memory", (host) => host.max_memory_used_bytes, bytes, "The most in use, not counting caches."),
      numeric("Of", (host) => host.memory_total_bytes, bytes),
      numeric("Swap", (host) => host.max_swap_used_bytes, bytes, "The most that was swapped out."),
      numeric("Throttled", (host) => host.cgroup_throttled_s, seconds, "Time held back by a cgroup's CPU quota."),
    ]),
  );
}

function gpusSection({ gpus }: Report): Child {
  if (!gpus.length) return section("GPUs", "No GPU was seen.");
  return section(
    "GPUs",
    "Each GPU as a whole, start-up and other jobs included.",
    table(gpus, [
      text("GPU", (gpu) => `${gpu.host}:${gpu.index}${gpu.part_of === null ? "" : ` (of ${gpu.part_of})`}`),
      text("Model", (gpu) => gpu.name ?? "–"),
      text("Ranks", (gpu) => ranges(gpu.ranks)),
      numeric("Utilisation", (gpu) => gpu.utilisation, percent, "The share of time in which some kernel ran."),
      numeric("Peak memory", (gpu) => gpu.max_memory_used_bytes, bytes),
      numeric("Mean power", (gpu) => gpu.mean_power_w, formats.watts),
      numeric("Hottest", (gpu) => gpu.max_temperature_c, formats.celsius),
      numeric(
        "Slowed",
        (gpu) => gpu.slowed_fraction,
        percent,
        "The share of time in which heat or the power supply cut the clocks.",
      ),
    ]),
  );
}
