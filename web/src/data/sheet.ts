// A stretch of the run, bin by bin. crates/analysis/src/timeline defines it.

import { overlap } from "../numbers";
import type { Maybe, Range } from "./report";

export type Unit =
  | "share"
  | "ranks"
  | "cores"
  | "count"
  | "per_second"
  | "seconds"
  | "bytes"
  | "bytes_per_second"
  | "watts"
  | "celsius"
  | "megahertz";

export interface Metric {
  key: string;
  title: string;
  meaning: string;
  unit: Unit;
  bin_s: number;
}

/** A row of `bins` values for each of the report's ranks. */
export interface Layer extends Metric {
  bins: number;
  values: Maybe[];
}

export interface Track extends Metric {
  lines: { label: string; values: Maybe[] }[];
}

export interface Frame {
  caller: number;
  label: string;
  file: string | null;
  kind: "own" | "library" | "mpi";
}

export interface Extent {
  from_s: number;
  to_s: number;
}

type Series<Name extends string> = Record<Name, number[]>;

export interface Sheet extends Extent {
  bin_s: number;
  traced: boolean[];
  kept: number[];
  lives: Range[];
  layers: Layer[];
  tracks: Track[];
  ledger: Series<"replayed_s" | "ideal_s"> & {
    calls: ({ function: string } & Series<"count" | "time_s" | "bytes_sent" | "bytes_received">)[];
    sites: ({ function: string; where: string } & Series<"count" | "time_s">)[];
    sizes: ({ min_bytes: number } & Series<"messages" | "collectives">)[];
    matrix: {
      group: number;
      size: number;
      bin_s: number;
      cells: [row: number, column: number, messages: number[], bytes: number[]][];
    };
  };
  stacks: { frames: Frame[]; samples: Series<"rank" | "bin" | "frame" | "us"> } | null;
}

export const rangeOf = ({ from_s, to_s }: Extent): Range => [from_s, to_s];

export const covers = ({ from_s, to_s }: Extent, [from, to]: Range): boolean =>
  from_s <= from + 1e-9 && to <= to_s + 1e-9;

export const layerOf = (sheet: Sheet, key: string): Layer | undefined =>
  sheet.layers.find((layer) => layer.key === key);

/** The last bin may be short. */
export const binRange = ({ from_s, to_s }: Extent, bin_s: number, bin: number): Range => [
  from_s + bin * bin_s,
  Math.min(from_s + (bin + 1) * bin_s, to_s),
];

/** The bins that a range touches: the first, and the one after the last. */
export function binsIn(extent: Extent, bin_s: number, [from, to]: Range): Range {
  const bins = Math.ceil((extent.to_s - extent.from_s) / bin_s - 1e-6);
  const first = Math.max(0, Math.floor((from - extent.from_s) / bin_s));
  return [first, Math.max(first, Math.min(bins, Math.ceil((to - extent.from_s) / bin_s)))];
}

/** For each bin, how much of it lies in the range. */
export function shares(extent: Extent, bin_s: number, range: Range): number[] {
  return Array.from({ length: binsIn(extent, bin_s, rangeOf(extent))[1] }, (_, bin) => {
    const own = binRange(extent, bin_s, bin);
    return overlap(own, range) / (own[1] - own[0]);
  });
}

export function weighed(series: number[], weights: number[]): number {
  let total = 0;
  for (const [bin, weight] of weights.entries()) if (weight > 0) total += weight * (series[bin] ?? 0);
  return total;
}
