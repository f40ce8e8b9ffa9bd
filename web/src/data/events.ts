// Single calls, messages, regions and kernels, sorted into lanes. crates/analysis/src/explore/events.rs defines them.

import { bisect } from "../numbers";
import type { Range } from "./report";
import type { Extent } from "./sheet";

type Columns<Name extends string> = Record<Name | "start" | "length", number[]>;
type CallColumn = "paused" | "place" | "count" | "failed" | "peer" | "tag" | "sent" | "received" | "waited" | "late";

export interface PackedEvents extends Extent {
  ranks: number[];
  texts: string[];
  calls: Columns<"rank" | "thread" | "name" | CallColumn>;
  messages: Columns<"src" | "dst" | "bytes" | "tag">;
  regions: Columns<"rank" | "thread" | "depth" | "name">;
  kernels: Columns<"rank" | "gpu" | "stream" | "name">;
  gaps: Columns<"rank">;
}

export type Kind = "calls" | "regions" | "kernels";

/** Rows of one table that follow each other in time. */
export interface Lane {
  kind: Kind | "gaps";
  rank: number;
  /** Empty for the first thread's calls. */
  label: string;
  first: number;
  end: number;
}

/** In seconds. `reaches` is the latest end so far in the row's lane, which can be searched even if rows overlap. */
export interface Times {
  starts: Float64Array;
  ends: Float64Array;
  reaches: Float64Array;
}

export interface Events extends PackedEvents {
  times: Record<Kind | "messages" | "gaps", Times>;
  lanes: Map<number, Lane[]>;
  gapLanes: Map<number, Lane>;
}

function timesOf({ start, length }: Columns<never>, from_s: number): Times {
  const [starts, ends] = [new Float64Array(start.length), new Float64Array(start.length)];
  for (let row = 0, start_ns = 0; row < start.length; row++) {
    start_ns += start[row];
    [starts[row], ends[row]] = [from_s + start_ns / 1e9, from_s + (start_ns + length[row]) / 1e9];
  }
  return { starts, ends, reaches: ends.slice() };
}

function accumulate({ reaches }: Times, first: number, end: number): void {
  for (let row = first + 1; row < end; row++) reaches[row] = Math.max(reaches[row], reaches[row - 1]);
}

export function unpack(packed: PackedEvents): Events {
  const { calls, regions, kernels, messages, gaps, from_s } = packed;
  const times = {
    calls: timesOf(calls, from_s),
    regions: timesOf(regions, from_s),
    kernels: timesOf(kernels, from_s),
    messages: timesOf(messages, from_s),
    gaps: timesOf(gaps, from_s),
  };
  accumulate(times.messages, 0, messages.start.length);
  const cut = (kind: Lane["kind"], keys: number[][], label: (row: number) => string): Lane[] => {
    const found: Lane[] = [];
    for (let first = 0, end = 1; first < keys[0].length; first = end++) {
      while (end < keys[0].length && keys.every((key) => key[end] === key[first])) end++;
      accumulate(times[kind], first, end);
      found.push({ kind, rank: keys[0][first], label: label(first), first, end });
    }
    return found;
  };
  const thread = (number: number): string => (number ? `thread ${number}` : "");
  const lanes = new Map(packed.ranks.map((rank): [number, Lane[]] => [rank, []]));
  const ofCalls = cut("calls", [calls.rank, calls.thread], (row) => thread(calls.thread[row]));
  for (const lane of ofCalls) lanes.get(lane.rank)?.push(lane);
  for (const [rank, own] of lanes) {
    if (own[0]?.label !== "") own.unshift({ kind: "calls", rank, label: "", first: 0, end: 0 });
  }
  const others = [
    ...cut("regions", [regions.rank, regions.thread, regions.depth], (row) => `${thread(regions.thread[row])} regions`),
    ...cut(
      "kernels",
      [kernels.rank, kernels.gpu, kernels.stream],
      (row) => `GPU ${kernels.gpu[row]} stream ${kernels.stream[row]}`,
    ),
  ];
  for (const lane of others) lanes.get(lane.rank)?.push(lane);
  const gapLanes = new Map(cut("gaps", [gaps.rank], () => "").map((lane) => [lane.rank, lane]));
  return { ...packed, times, lanes, gapLanes };
}

/** The rows that may touch a range: the first, and the one after the last. */
export function rowsIn({ starts, reaches }: Times, rows: { first: number; end: number }, [from, to]: Range): Range {
  const first = bisect(rows.first, rows.end, (row) => reaches[row] < from);
  return [first, bisect(first, rows.end, (row) => starts[row] <= to)];
}
