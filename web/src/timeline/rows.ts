// The order of the ranks: by host, with the chosen ones apart.

import type { PageReport } from "../generated/types";
import { setState, state } from "../state";

/** Indices into the report's ranks. Hosts come in the order of their first ranks. */
export function byHost({ ranks }: PageReport): number[] {
  const hosts = new Map<string, number[]>(ranks.map(({ host }) => [host, []]));
  for (const [index, { host }] of ranks.entries()) hosts.get(host)?.push(index);
  return [...hosts.values()].flat();
}

/** The user's choice, or else the ranks that the report suspects. */
export function ranksOfInterest(report: PageReport): number[] {
  const known = new Set(report.ranks.map(({ rank }) => rank));
  return [...new Set(state.ranks.length ? state.ranks : report.suspects)].filter((rank) => known.has(rank));
}

export function toggleRank(rank: number): void {
  const others = state.ranks.filter((other) => other !== rank);
  setState({ ranks: others.length < state.ranks.length ? others : [...others, rank].sort((a, b) => a - b) });
}

export const rankLabel = (rank: number): string => `${state.ranks.includes(rank) ? "▸ " : ""}rank ${rank}`;
