// The tables that follow the selected time.

import { bar, type Child, element, key, section } from "../dom";
import { largest } from "../numbers";
import { type Column, numeric, table, text } from "../table";
import { SERIES } from "../theme";
import { binaryBytes, bytes, count, percent, seconds } from "../units";
import type { Totals } from "./totals";

const SHOWN_RANKS = 16;

const USAGE: Column<Totals["ranks"][number]>[] = [
  numeric("CPU", (rank) => rank.cpu_s, seconds, "Processor time of all its threads."),
  numeric("No core", (rank) => rank.run_delay_s, seconds, "Time that it was runnable but had no core."),
  numeric("Peak memory", (rank) => rank.max_rss_bytes, bytes, "The most that it had resident."),
];

export function waitingSection({ waiting }: Totals): Child {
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

export function ranksSection({ ranks, duration_s }: Totals): Child {
  const share = (time: number): number => time / (duration_s || 1);
  const legend = element(
    "p",
    "legend",
    ...["Compute", "Waiting", "Transfer"].map((label, at) => key(SERIES[at], label)),
  );
  const explanation = "How each rank spent the time. Bars of unequal compute are imbalance. Click a heading to sort.";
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
        numeric("Compute", (rank) => rank.compute_s, seconds, "Time outside MPI, on a core or not."),
        numeric("MPI", (rank) => rank.mpi_s, seconds, "Waiting plus transfer."),
        numeric("Waiting", (rank) => rank.wait_s, seconds, "Time in MPI before the last partner had arrived."),
        numeric("Transfer", (rank) => rank.transfer_s, seconds, "The rest of the time in MPI."),
        numeric("Waited for", (rank) => rank.blamed_s, seconds, "Its blame: the others' waiting that it caused."),
        ...USAGE,
      ],
      SHOWN_RANKS,
    ),
  );
}

export function commandsSection({ ranks }: Totals): Child {
  return section(
    "Ranks",
    "Each command, with all its descendants.",
    table(ranks, [
      numeric("Rank", (rank) => rank.rank, String),
      text("Host", (rank) => rank.host),
      numeric("Length", (rank) => rank.wall_s, seconds),
      ...USAGE,
    ]),
  );
}

export function callsSection({ calls }: Totals): Child {
  return (
    calls.length > 0 &&
    section(
      "Calls",
      "From the counters, which miss no call, summed over all ranks. Bytes belong to the call that began the transfer.",
      table(calls, [
        text("Function", (call) => call.function),
        text("", (call) => bar([call.share, "plain"])),
        numeric("Share", (call) => call.share, percent, "Of all the time in MPI."),
        numeric("Time", (call) => call.time_s, seconds),
        numeric("Calls", (call) => call.count, count),
        numeric("Mean", (call) => call.mean_s, seconds, "The time of one call."),
        numeric("Sent", (call) => call.bytes_sent, bytes),
        numeric("Received", (call) => call.bytes_received, bytes),
      ]),
    )
  );
}

export function sitesSection({ sites }: Totals): Child {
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

export function sizesSection({ message_sizes: sizes }: Totals): Child {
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
