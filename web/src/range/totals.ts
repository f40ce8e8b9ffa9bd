// The report's tables for a range of time, added up from a sheet's bins.

import type { Efficiency, Maybe, Range, Rank, Report } from "../data/report";
import { binRange, binsIn, layerOf, rangeOf, type Sheet, shares, weighed } from "../data/sheet";
import { clamp, largest, overlap, sum } from "../numbers";

export type Totals = Pick<Report, "ranks" | "calls" | "sites" | "message_sizes" | "efficiency" | "waiting"> & {
  duration_s: number;
  /** The mean. */
  step_s: Maybe;
};

export interface Matrix {
  group: number;
  size: number;
  cells: { row: number; column: number; messages: number; bytes: number }[];
}

/** For the rank at this place in the report: a layer's levels, each with the time that it held. */
function levels(sheet: Sheet, key: string, at: number, range: Range): [level: number, time_s: number][] {
  const layer = layerOf(sheet, key);
  if (!layer) return [];
  const alive: Range = [Math.max(range[0], sheet.lives[at][0]), Math.min(range[1], sheet.lives[at][1])];
  const found: [number, number][] = [];
  for (let [bin, end] = binsIn(sheet, layer.bin_s, alive); bin < end; bin++) {
    const level = layer.values[at * layer.bins + bin];
    if (level !== null) found.push([level, overlap(binRange(sheet, layer.bin_s, bin), alive)]);
  }
  return found;
}

function rankIn(sheet: Sheet, range: Range, { rank, host }: Rank, at: number): Rank {
  const time = (key: string): Maybe => {
    const known = levels(sheet, key, at, range);
    return known.length ? sum(known.map(([level, time_s]) => level * time_s)) : null;
  };
  const [compute_s, wait_s, transfer_s, blamed_s] = ["compute", "wait", "transfer", "blame"].map(
    (key) => time(key) ?? 0,
  );
  const max_rss_bytes = largest(levels(sheet, "memory", at, range).map(([level]) => level)) || null;
  const [wall_s, mpi_s, cpu_s, run_delay_s] = [
    overlap(sheet.lives[at], range),
    wait_s + transfer_s,
    time("cpu"),
    time("run_delay"),
  ];
  return { rank, host, wall_s, compute_s, mpi_s, wait_s, transfer_s, blamed_s, cpu_s, run_delay_s, max_rss_bytes };
}

/** As crates/analysis/src/ranks.rs defines them. */
function efficiencyOf(ranks: Rank[], duration_s: number, ideal: Maybe): Efficiency {
  const computes = ranks.map((rank) => rank.compute_s);
  const [mean_s, max_s] = [sum(computes) / ranks.length, largest(computes)];
  const ratio = (part: number, whole: Maybe): Maybe => (whole ? Math.min(part / whole, 1) : null);
  const communication = ratio(max_s, duration_s) ?? 0;
  const transfer = ideal === null ? null : clamp(ideal, communication, 1);
  const [parallel, load_balance] = [ratio(mean_s, duration_s), ratio(mean_s, max_s)];
  return { parallel, load_balance, communication, serialisation: ratio(communication, transfer), transfer };
}

function waitingOf(ranks: Rank[], sheet: Sheet, weights: number[]): Report["waiting"] {
  const total_s = sum(ranks.map((rank) => rank.wait_s));
  const blamed = ranks.filter((rank) => rank.blamed_s > 0 && total_s > 0).sort((a, b) => b.blamed_s - a.blamed_s);
  const culprits = blamed.map((rank) => ({ ...rank, share: Math.min(rank.blamed_s / total_s, 1) }));
  const waiting = sheet.tracks.find(({ key }) => key === "split")?.lines[1].values.map((share) => share ?? 0) ?? [];
  const measured = weighed(
    waiting,
    weights.map((weight, bin) => (sheet.traced[bin] ? weight : 0)),
  );
  return {
    culprits: culprits.slice(0, 20),
    measured_fraction: total_s > 0 ? measured / weighed(waiting, weights) : null,
    unattributed_fraction: total_s > 0 ? 1 - sum(culprits.map((culprit) => culprit.share)) : null,
  };
}

export function meanStep(sheet: Sheet, range: Range): Maybe {
  const track = sheet.tracks.find(({ key }) => key === "steps");
  let [time_s, steps] = [0, 0];
  for (const [bin, step_s] of track?.lines[0].values.entries() ?? []) {
    const inside_s = step_s && track ? overlap(binRange(sheet, track.bin_s, bin), range) : 0;
    [time_s, steps] = [time_s + inside_s, steps + inside_s / (step_s || 1)];
  }
  return steps > 0 ? time_s / steps : null;
}

export function totalsIn(report: Report, sheet: Sheet, range: Range): Totals {
  const [{ ledger }, weights, duration_s] = [sheet, shares(sheet, sheet.bin_s, range), overlap(rangeOf(sheet), range)];
  const total = (series: number[]): number => weighed(series, weights);
  const longestFirst = <Row extends { time_s: number; count: number }>(rows: Row[]): Row[] =>
    rows.filter((row) => row.time_s >= duration_s / 100 || row.count >= 0.5).sort((a, b) => b.time_s - a.time_s);
  const all_s = sum(ledger.calls.map((calls) => total(calls.time_s)));
  const calls = ledger.calls.map((own) => {
    const [count, time_s, bytes_sent, bytes_received] = [own.count, own.time_s, own.bytes_sent, own.bytes_received].map(
      total,
    );
    // The time of calls that have not returned is in no count.
    const [share, mean_s] = [
      all_s && time_s / all_s,
      count >= 1 && time_s <= count * duration_s ? time_s / count : null,
    ];
    return { function: own.function, count, time_s, bytes_sent, bytes_received, share, mean_s };
  });
  const sizes = ledger.sizes.map((own) => ({
    ...own,
    messages: total(own.messages),
    collectives: total(own.collectives),
  }));
  const ranks = report.ranks.map((rank, at) => rankIn(sheet, range, rank, at));
  const replayed_s = total(ledger.replayed_s);
  return {
    duration_s,
    step_s: meanStep(sheet, range),
    ranks,
    efficiency: efficiencyOf(ranks, duration_s, replayed_s > 0 ? total(ledger.ideal_s) / replayed_s : null),
    waiting: waitingOf(ranks, sheet, weights),
    calls: longestFirst(calls),
    sites: longestFirst(ledger.sites.map((own) => ({ ...own, count: total(own.count), time_s: total(own.time_s) }))),
    message_sizes: sizes.filter((size) => size.messages + size.collectives >= 0.5),
  };
}

export function matrixIn(sheet: Sheet, range: Range): Matrix {
  const { group, size, bin_s, cells } = sheet.ledger.matrix;
  const weights = shares(sheet, bin_s, range);
  const totals = cells.map(([row, column, messages, bytes]) => ({
    row,
    column,
    messages: weighed(messages, weights),
    bytes: weighed(bytes, weights),
  }));
  return { group, size, cells: totals.filter((cell) => cell.messages > 0) };
}
