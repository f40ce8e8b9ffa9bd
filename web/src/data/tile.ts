// A tile is a part of the run, bin by bin. The first covers all of it, and close-ups have shorter bins.

import type { Layer, Tile, Track } from "../generated/types";
import { overlap, type Range } from "../numbers";

export type Extent = Pick<Tile, "from_s" | "to_s">;

export const rangeOf = ({ from_s, to_s }: Extent): Range => [from_s, to_s];

export const covers = ({ from_s, to_s }: Extent, [from, to]: Range): boolean =>
  from_s <= from + 1e-9 && to <= to_s + 1e-9;

/** How much of a view an extent fills. */
export const fractionOfView = (extent: Extent, view: Range): number =>
  overlap(rangeOf(extent), view) / (view[1] - view[0]);

export const layerOf = (tile: Tile, key: string): Layer | undefined => tile.layers.find((layer) => layer.key === key);

export const trackOf = (tile: Tile, key: string): Track | undefined => tile.tracks.find((track) => track.key === key);

/** The last bin may be short. */
export const binRange = ({ from_s, to_s }: Extent, bin_s: number, bin: number): Range => [
  from_s + bin * bin_s,
  Math.min(from_s + (bin + 1) * bin_s, to_s),
];

/** The bins that a range touches: the first, and the one after the last. */
export function binsIn(extent: Extent, bin_s: number, [from, to]: Range): Range {
  const bins = Math.ceil((extent.to_s - extent.from_s) / bin_s - 1e-6);
  const first = Math.max(0, Math.floor((from - extent.from_s) / bin_s));
  const end = Math.min(bins, Math.ceil((to - extent.from_s) / bin_s));
  return [first, Math.max(first, end)];
}

/** For each bin, the fraction of it that lies in the range. */
export function binWeights(extent: Extent, bin_s: number, range: Range): number[] {
  const [, bins] = binsIn(extent, bin_s, rangeOf(extent));
  return Array.from({ length: bins }, (_, bin) => {
    const [from, to] = binRange(extent, bin_s, bin);
    return overlap([from, to], range) / (to - from);
  });
}

export function weightedSum(series: number[], weights: number[]): number {
  let total = 0;
  for (const [bin, weight] of weights.entries()) if (weight > 0) total += weight * (series[bin] ?? 0);
  return total;
}
