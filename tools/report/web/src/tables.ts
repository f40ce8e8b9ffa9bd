// The sections that are tables.

import { SERIES } from "./canvas";
import type { Report } from "./data";
import { bar, type Child, element, key, largest, section } from "./dom";
import { numeric, table, text } from "./table";
import { binaryBytes, bytes, count, formats, number, percent, ranges, seconds } from "./units";

const SHOWN_RANKS = 16;

export function phasesSection({ phases }: Report): Child {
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
        numeric("Parallel", (phase) => phase.efficiency.parallel, percent),
        numeric("Load balance", (phase) => phase.efficiency.load_balance, percent),
        numeric("Serialisation", (phase) => phase.efficiency.serialisation, percent),
        numeric("Transfer", (phase) => phase.efficiency.transfer, percent),
      ]),
    )
  );
}

export function waitingSection({ waiting }: Report): Child {
  const { measured_fraction: measured, unattributed_fraction: unattributed } = waiting;
  const explanation = [
    "A rank waits until its last partner arrives. If that partner was itself waiting, the blame passes on.",
    "The time is summed over all the ranks that waited.",
    (measured ?? 1) < 0.995 &&
      `${percent(measured)} of it was measured call by call, and the rest estimated from counters.`,
    (unattributed ?? 0) >= 0.01 && `${percent(unattributed)} belongs to no single rank.`,
  ]
    .filter(Boolean)
    .join(" ");
  return (
    waiting.culprits.length > 0 &&
    section(
      "Who the others wait for",
      explanation,
      table(
        waiting.culprits,
        [
          numeric("Rank", (culprit) => culprit.rank, String),
          numeric("Its compute time", (culprit) => culprit.compute_s, seconds),
          numeric("Waited for", (culprit) => culprit.blamed_s, seconds),
          numeric("Of all waiting", (culprit) => culprit.share, percent),
          text("", (culprit) => bar([culprit.share, "wait"])),
        ],
        5,
      ),
    )
  );
}

export function ranksSection({ ranks, job }: Report): Child {
  const share = (time: number): number => time / (job.duration_s || 1);
  const legend = element(
    "p",
    "legend",
    ...["Compute", "Waiting", "Transfer"].map((label, at) => key(SERIES[at], label)),
  );
  const explanation = "Compute is all time outside MPI. MPI time is waiting plus transfer. Click a heading to sort.";
  // Where the table is cut short, the ranks that matter come first.
  const ordered = ranks.length > SHOWN_RANKS ? [...ranks].sort((a, b) => b.blamed_s - a.blamed_s) : ranks;
  return section(
    "Ranks",
    explanation,
    legend,
    table(
      ordered,
      [
        numeric("Rank", (rank) => rank.rank, String),
        text("Host", (rank) => rank.host),
        text("", (rank) =>
          bar([share(rank.compute_s), "compute"], [share(rank.wait_s), "wait"], [share(rank.transfer_s), "transfer"]),
        ),
        numeric("Compute", (rank) => rank.compute_s, seconds),
        numeric("MPI", (rank) => rank.mpi_s, seconds),
        numeric("Waiting", (rank) => rank.wait_s, seconds),
        numeric("Transfer", (rank) => rank.transfer_s, seconds),
        numeric("Waited for", (rank) => rank.blamed_s, seconds),
        numeric("CPU", (rank) => rank.cpu_s, seconds),
        numeric("No core", (rank) => rank.run_delay_s, seconds),
        numeric("Peak memory", (rank) => rank.max_rss_bytes, bytes),
      ],
      SHOWN_RANKS,
    ),
  );
}

export function callsSection({ calls }: Report): Child {
  return (
    calls.length > 0 &&
    section(
      "Calls",
      "Exact totals over all ranks. Bytes belong to the call that began the transfer.",
      table(calls, [
        text("Function", (call) => call.function),
        text("", (call) => bar([call.share, "plain"])),
        numeric("Share", (call) => call.share, percent),
        numeric("Time", (call) => call.time_s, seconds),
        numeric("Calls", (call) => call.count, count),
        numeric("Mean", (call) => call.mean_s, seconds),
        numeric("Sent", (call) => call.bytes_sent, bytes),
        numeric("Received", (call) => call.bytes_received, bytes),
      ]),
    )
  );
}

export function sitesSection({ sites }: Report): Child {
  const explanation =
    "Among the calls that were kept in detail. For Python and Fortran, samples share them out over the lines.";
  return (
    sites.length > 0 &&
    section(
      "Call sites",
      explanation,
      table(
        sites,
        [
          text("Function", (site) => site.function),
          text("Called from", (site) => site.where),
          numeric("Calls", (site) => site.count, count),
          numeric("Time", (site) => site.time_s, seconds),
        ],
        6,
      ),
    )
  );
}

export function sizesSection({ message_sizes: sizes }: Report): Child {
  const most = largest(sizes.map((size) => size.messages + size.collectives));
  const name = (least: number): string => binaryBytes(least) + (least > 1 ? ` to under ${binaryBytes(2 * least)}` : "");
  const legend = element("p", "legend", key(SERIES[5], "Point-to-point messages"), key(SERIES[3], "Collective calls"));
  return (
    sizes.length > 0 &&
    section(
      "Message sizes",
      "A collective counts once on each rank, by its larger buffer.",
      legend,
      table(
        sizes,
        [
          text("Size", (size) => name(size.min_bytes)),
          text("", (size) => bar([size.messages / most, "plain"], [size.collectives / most, "collective"])),
          numeric("Messages", (size) => size.messages, count),
          numeric("Collectives", (size) => size.collectives, count),
        ],
        sizes.length,
      ),
    )
  );
}

export function regionsSection({ regions }: Report): Child {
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

export function valuesSection({ values }: Report): Child {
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

export function worldsSection({ worlds, job }: Report): Child {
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

export function hostsSection({ hosts, job }: Report): Child {
  const error = job.clock_error_s === null ? "an unknown error" : `within ${seconds(job.clock_error_s)}`;
  const clocks = job.clock_error_s === 0 ? "" : ` Their clocks are aligned to ${error}.`;
  return section(
    "Hosts",
    `Each host as a whole, other jobs included. Throttled is time held back by a cgroup's CPU quota.${clocks}`,
    table(hosts, [
      text("Host", (host) => host.host),
      text("Ranks", (host) => ranges(host.ranks)),
      numeric("Cores", (host) => host.cores, count),
      numeric("Busy", (host) => host.cpu_busy, percent),
      numeric("Peak memory", (host) => host.max_memory_used_bytes, bytes),
      numeric("Of", (host) => host.memory_total_bytes, bytes),
      numeric("Swap", (host) => host.max_swap_used_bytes, bytes),
      numeric("Throttled", (host) => host.cgroup_throttled_s, seconds),
    ]),
  );
}

export function gpusSection({ gpus }: Report): Child {
  if (!gpus.length) return section("GPUs", "No GPU was seen.");
  return section(
    "GPUs",
    "Slowed is the share of time in which heat or the power supply cut the clocks.",
    table(gpus, [
      text("GPU", (gpu) => `${gpu.host}:${gpu.index}`),
      text("Model", (gpu) => gpu.name ?? "–"),
      text("Ranks", (gpu) => ranges(gpu.ranks)),
      numeric("Utilisation", (gpu) => gpu.utilisation, percent),
      numeric("Peak memory", (gpu) => gpu.max_memory_used_bytes, bytes),
      numeric("Mean power", (gpu) => gpu.mean_power_w, formats.watts),
      numeric("Hottest", (gpu) => gpu.max_temperature_c, formats.celsius),
      numeric("Slowed", (gpu) => gpu.slowed_fraction, percent),
    ]),
  );
}
