// The order of the ranks: by host, with the chosen ones apart.

import type { Report } from "../data/report";
import { change, state } from "../state";

/** Places in the report's ranks. Hosts come in the order of their first ranks. */
export function byHost({ ranks }: Report): number[] {
  const hosts = new Map<string, number[]>(ranks.map(({ host }) => [host, []]));
  for (const [at, { host }] of ranks.entries()) hosts.get(host)?.push(at);
  return [...hosts.values()].flat();
}

/** The user's choice, or else the ranks that the report suspects. */
export function ranksOfInterest(report: Report): number[] {
  const known = new Set(report.ranks.map(({ rank }) => rank));
  return [...new Set(state.ranks.length ? state.ranks : report.suspects)].filter((rank) => known.has(rank));
}

export function toggleRank(rank: number): void {
  const others = state.ranks.filter((other) => other !== rank);
  change({ ranks: others.length < state.ranks.length ? others : [...others, rank].sort((a, b) => a - b) });
}

export const rankLabel = (rank: number): string => `${state.ranks.includes(rank) ? "▸ " : ""}rank ${rank}`;
