// The panel of single calls, regions and kernels.

import { begin, canvas, fillCell, fitted, HATCHING_CSS, type Pen, write } from "../canvas";
import { type Events, type Lane, rowsIn } from "../data/events";
import type { Range } from "../data/report";
import { shares } from "../data/sheet";
import type { Store } from "../data/store";
import { button, element, key } from "../dom";
import { bisect, clamp, overlap } from "../numbers";
import { jump, state, watch } from "../state";
import { cssColour, KERNEL, REGION, TRANSFER, WAIT } from "../theme";
import { describeOnHover } from "../tooltip";
import { arrowAt, describeEvent, describeMessage, eventAt } from "./details";
import { type Arrow, arrows, LANE, paintArrows, paintLanes } from "./lanes";
import { byHost, rankLabel, ranksOfInterest, toggleRank } from "./rows";
import { LEFT, type Scale } from "./scale";

const MOST_LANES_IN_SIGHT = 18;

/** A view of single calls has three steps, if those are between so many calls of a rank. */
const FEWEST_CALLS = 6;
const MOST_CALLS = 40;

/** A stretch near `time` in which each call can be seen. */
function closeUp(events: Events, time: number, step_s: number): Range | undefined {
  const { starts, ends } = events.times.calls;
  const lanes = [...events.lanes.values()].flat().filter((lane) => lane.kind === "calls" && lane.end > lane.first);
  const lane = lanes.sort((a, b) => b.end - b.first - (a.end - a.first))[0];
  if (!lane) return undefined;
  const gaps = events.gapLanes.get(lane.rank);
  const isApart = (row: number): boolean => {
    const middle = (ends[row] + starts[row + 1]) / 2;
    const [first, end] = gaps ? rowsIn(events.times.gaps, gaps, [middle, middle]) : [0, 0];
    return end > first;
  };
  let last = clamp(
    bisect(lane.first, lane.end, (row) => starts[row] < time),
    lane.first,
    lane.end - 1,
  );
  let first = last;
  const isShort = (): boolean =>
    last - first < FEWEST_CALLS || (last - first < MOST_CALLS && starts[last] - starts[first] < 3 * step_s);
  while (isShort() && last + 1 < lane.end && !isApart(last)) last++;
  while (isShort() && first > lane.first && !isApart(first - 1)) first--;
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
  const range = events && closeUp(events, time, store.report.steps.median_s ?? 0);
  if (!range) return;
  jump({ view: scale.asView(range) });
  document.querySelector(".calls")?.scrollIntoView({ block: "nearest" });
}

export const hasCalls = (store: Store): boolean => (store.held ? store.held.length > 0 : true);

function whyNone(store: Store, view: Range): string {
  const sheet = store.finestOver(view);
  if (!shares(sheet, sheet.bin_s, view).some((share, bin) => share > 0 && sheet.kept[bin] > 0)) {
    return "Only counters were kept for this time, and no single calls.";
  }
  const isHeld = !store.held || store.held.some(({ from_s, to_s }) => from_s < view[1] && to_s > view[0]);
  return isHeld
    ? "Zoom in to see single calls."
    : "This file holds single calls only around the findings. perfreport serve shows all that were kept.";
}

export function callsPanel(store: Store, scale: Scale): HTMLElement {
  const node = canvas("Single calls");
  const [spacer, note, legend] = [element("div", "spacer", node), element("p", "note"), element("p", "legend")];
  const scroller = element("div", "scroller", spacer);
  const zoom = button("Zoom to calls", () => zoomToCalls(store, scale));
  const hint = element("span", "hint");
  let [events, lanes, shown]: [Events | undefined, Lane[], Arrow[] | null] = [undefined, [], []];
  let height = LANE * clamp(store.report.ranks.length, 3, 6);

  const arrange = (): void => {
    const inOrder = byHost(store.report).map((at) => store.report.ranks[at].rank);
    const first = inOrder.length > MOST_LANES_IN_SIGHT ? ranksOfInterest(store.report) : [];
    lanes = [...new Set([...first, ...inOrder])].flatMap((rank) => events?.lanes.get(rank) ?? []);
    const has = (kind: string): boolean => lanes.some((lane) => lane.kind === kind);
    const keys = [
      ...(store.report.job.uses_mpi
        ? [key(WAIT, "waiting in MPI"), key(TRANSFER, "transfer"), key("var(--panel)", "outside MPI")]
        : []),
      ...(has("regions") ? [key(REGION, "region")] : []),
      ...(has("kernels") ? [key(KERNEL, "GPU kernel")] : []),
      ...(events?.gapLanes.size ? [key(HATCHING_CSS, "only counters were kept")] : []),
    ];
    legend.replaceChildren(element("b", "", "Single calls"), ...keys, hint);
  };
  const drawEvents = (pen: Pen, events: Events): void => {
    const [x, skipped] = [scale.x, Math.floor(scroller.scrollTop / LANE)];
    const [top, inSight] = [skipped * LANE - scroller.scrollTop, lanes.slice(skipped, skipped + height / LANE + 1)];
    for (const [at, { label, rank }] of inSight.entries()) {
      const y = top + at * LANE;
      fillCell(pen, cssColour("panel"), [x(events.from_s), y + 2, x(events.to_s), y + LANE - 2]);
      const text = fitted(pen, label.trim() || rankLabel(rank), LEFT - 12);
      write(pen, text, LEFT - 10, y + LANE / 2, "right", label ? "muted" : "ink");
    }
    paintLanes(pen, events, inSight, scale, top);
    const firstLanes = [...lanes.entries()].filter(([, lane]) => !lane.label);
    const middles = new Map(firstLanes.map(([at, lane]) => [lane.rank, (at + 0.5) * LANE - scroller.scrollTop]));
    shown = arrows(events, scale, middles, height);
    paintArrows(pen, shown ?? [], (shown?.length ?? 0) > 200 ? 0.3 : 0.7);
    for (const [left, right] of [
      [LEFT, x(events.from_s)],
      [x(events.to_s), LEFT + scale.plotWidth],
    ]) {
      if (right - left < 1) continue;
      fillCell(pen, cssColour("page"), [left, 0, right, height]);
      const why = store.held ? "not in this file" : "zoom in or pan to load";
      if (right - left > 130) write(pen, why, (left + right) / 2, height / 2, "center");
    }
  };
  const draw = (): void => {
    const found = store.eventsIn(scale.view);
    const now =
      found && found.calls.start.length + found.kernels.start.length + found.regions.start.length ? found : undefined;
    if (now !== events) {
      events = now;
      arrange();
    }
    if (events) height = LANE * Math.min(lanes.length, MOST_LANES_IN_SIGHT);
    [scroller.style.height, spacer.style.height] = [`${height}px`, `${Math.max(height, lanes.length * LANE)}px`];
    const pen = begin(node, scale.width, height);
    shown = [];
    if (events) drawEvents(pen, events);
    else fillCell(pen, cssColour("panel"), [LEFT, 0, LEFT + scale.plotWidth, height]);
    note.hidden = events !== undefined;
    const why = events ? "" : whyNone(store, scale.view);
    if (note.firstChild?.textContent !== why) note.replaceChildren(why, ...(hasCalls(store) ? [zoom] : []));
    const some =
      events && events.ranks.length < store.report.ranks.length
        ? `These are ${events.ranks.length} of the ranks. `
        : "";
    const messages = shown === null ? "Zoom in to see messages as arrows." : shown.length ? "Arrows are messages." : "";
    hint.textContent = `${some}Point at a call for its details. ${messages}`;
  };
  watch(["ranks"], arrange);
  watch(["ranks", "view", "events", "sheets", "theme", "size"], draw);
  scroller.addEventListener("scroll", draw);

  const laneAt = (y: number): Lane | undefined => lanes[Math.floor((y + scroller.scrollTop) / LANE)];
  describeOnHover(node, (x, y) => {
    const [lane, time] = [laneAt(y), scale.timeAt(x)];
    if (!events || !lane || !scale.isInside(x)) return null;
    const [arrow, gaps] = [arrowAt(shown ?? [], x, y), events.gapLanes.get(lane.rank)];
    const row = eventAt(events, lane, time, (3 * (scale.view[1] - scale.view[0])) / scale.plotWidth);
    const lines = [
      ...(row === undefined ? [] : describeEvent(events, lane, row)),
      ...(arrow ? describeMessage(events, arrow.message) : []),
    ];
    if (lines.length) return lines;
    return gaps && lane.kind !== "kernels" && eventAt(events, gaps, time, 0) !== undefined
      ? ["Only counters were kept here"]
      : null;
  });
  node.addEventListener("click", (event) => {
    const lane = laneAt(event.offsetY);
    if (lane && event.offsetX < LEFT) toggleRank(lane.rank);
  });
  return element("div", "calls track", legend, element("div", "layered", scroller, note));
}
