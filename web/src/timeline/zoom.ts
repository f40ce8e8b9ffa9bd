// Zooms in until single calls can be told apart.

import { type Events, rowsIn } from "../data/events";
import type { Store } from "../data/store";
import { bisect, clamp, overlap, type Range } from "../numbers";
import { navigate, state } from "../state";
import type { Scale } from "./scale";

/** A view of single calls has three steps, if those are between so many calls of a rank. */
const MIN_CALLS = 6;
const MAX_CALLS = 40;

/** A range near `time` in which each call can be seen. */
function closeUpRange(events: Events, time: number, step_s: number): Range | undefined {
  const { starts, ends } = events.times.calls;
  const lanes = [...events.lanes.values()].flat().filter((lane) => lane.kind === "calls" && lane.end > lane.first);
  const lane = lanes.sort((a, b) => b.end - b.first - (a.end - a.first))[0];
  if (!lane) return undefined;
  const gaps = events.gapLanes.get(lane.rank);
  const isGapAfter = (row: number): boolean => {
    const middle = (ends[row] + starts[row + 1]) / 2;
    const [first, end] = gaps ? rowsIn(events.times.gaps, gaps, [middle, middle]) : [0, 0];
    return end > first;
  };
  const next = bisect(lane.first, lane.end, (row) => starts[row] < time);
  let last = clamp(next, lane.first, lane.end - 1);
  let first = last;
  const isShort = (): boolean =>
    last - first < MIN_CALLS || (last - first < MAX_CALLS && starts[last] - starts[first] < 3 * step_s);
  while (isShort() && last + 1 < lane.end && !isGapAfter(last)) last++;
  while (isShort() && first > lane.first && !isGapAfter(first - 1)) first--;
  // The last call may be one that never returned.
  const length = first < last ? starts[last] - starts[first] : ends[last] - starts[last];
  return [starts[first] - length / 20, Math.min(ends[last], starts[last] + length) + length / 20];
}

export async function zoomToCalls(store: Store, scale: Scale): Promise<void> {
  const [from, to] = scale.view;
  const isSelected = state.selection !== null && overlap(state.selection, scale.view) > 0;
  const wanted = (isSelected && state.selection) || scale.view;
  const time = (Math.max(wanted[0], from) + Math.min(wanted[1], to)) / 2;
  const events = await store.eventsNear(time, state.ranks, wanted);
  const range = events && closeUpRange(events, time, store.report.steps.median_s ?? 0);
  if (!range) return;
  navigate({ view: scale.asView(range) });
  document.querySelector(".calls")?.scrollIntoView({ block: "nearest" });
}

export const hasCalls = (store: Store): boolean => (store.storedEvents ? store.storedEvents.length > 0 : true);
