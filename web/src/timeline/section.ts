// The timeline: its controls, and the charts that share its axis.

import type { Range } from "../data/report";
import type { Store } from "../data/store";
import { button, element, section } from "../dom";
import { pauseButton } from "../following";
import { live } from "../live";
import { announce, change, state, watch } from "../state";
import { parseRanges, period, ranges, seconds } from "../units";
import { callsPanel, hasCalls, zoomToCalls } from "./calls";
import { addGestures } from "./gestures";
import { heatMap } from "./heatmap";
import { keptStrip, ruler } from "./ruler";
import { LEFT, RIGHT, Scale, selected } from "./scale";
import { tracks } from "./tracks";

const HOW =
  "Drag across a chart to select a time for the tables below. The wheel or W and S zoom; Shift-drag or A and D pan. " +
  "0 shows the whole run, M selects what is in view, Z zooms to the selection and Esc clears it. Click a row to choose a rank.";

/** A served job may still be running, and have its first region to come. */
const showsCalls = ({ report, held }: Store): boolean =>
  report.job.uses_mpi || report.gpu_efficiency.length > 0 || report.regions.length + report.cells.length > 0 || !held;

function rankField(store: Store): HTMLElement {
  const field = element("input", "");
  [field.placeholder, field.size] = ["such as 0-3, 8", 12];
  field.addEventListener("input", () => field.setCustomValidity(""));
  field.addEventListener("change", () => {
    const limit = store.report.job.ranks;
    const ranks = parseRanges(field.value, limit);
    field.setCustomValidity(ranks ? "" : `Give ranks from 0 to ${limit - 1}, such as 0-3, 8.`);
    if (ranks) change({ ranks });
    else field.reportValidity();
  });
  field.addEventListener("keyup", ({ key }) => {
    if (key === "Escape" || (key === "Enter" && field.validity.valid)) field.blur();
  });
  let shown: number[] | undefined;
  watch(["ranks"], () => {
    if (shown !== state.ranks) field.value = state.ranks.length ? ranges(state.ranks) : "";
    shown = state.ranks;
  });
  return element("label", "", "Chosen ranks ", field);
}

function toolbar(store: Store, scale: Scale): HTMLElement {
  const chosen = live("choices", ["selection"], () => {
    const range = selected(store);
    if (!range) return [];
    return [
      element("span", "selected", `Selected ${period(range)} (${seconds(range[1] - range[0])})`),
      button("Zoom to it", () => scale.show(range), "Z"),
      button("See its tables", () => document.getElementById("tables")?.scrollIntoView()),
      button("Clear", () => change({ selection: null }), "Esc"),
    ];
  });
  return element(
    "div",
    "toolbar",
    button("Zoom in", () => scale.zoom(1 / 2), "W or +"),
    button("Zoom out", () => scale.zoom(2), "S or -"),
    button("Whole run", () => change({ view: null }), "0"),
    showsCalls(store) &&
      hasCalls(store) &&
      button("Single calls", () => zoomToCalls(store, scale), "Zoom in on the nearest calls"),
    rankField(store),
    chosen,
    live("hint status", ["status"], () => [store.status, ...pauseButton(store)]),
  );
}

export function timelineSection(store: Store): HTMLElement {
  const scale = new Scale(store);
  const [stack, band] = [element("div", "stack"), element("div", "selection")];
  const measure = (): void => {
    scale.width = Math.max(stack.clientWidth, LEFT + RIGHT + 100);
  };
  watch(["size"], measure);
  let dragged: Range | null = null;
  const placeBand = (): void => {
    const range = dragged ?? selected(store) ?? [0, 0];
    const [left, right] = range.map(scale.x);
    band.style.setProperty(
      "--edges",
      `0 ${range[1] <= scale.view[1] ? 2 : 0}px 0 ${range[0] >= scale.view[0] ? 2 : 0}px`,
    );
    [band.hidden, band.style.left, band.style.width] = [left === right, `${left}px`, `${right - left}px`];
  };
  stack.append(
    element("div", "sticky", toolbar(store, scale), ruler(store, scale)),
    element(
      "div",
      "layered",
      band,
      tracks(store, scale, ({ key }) => key === "steps"),
      heatMap(store, scale),
      ...(showsCalls(store) ? [keptStrip(store, scale), callsPanel(store, scale)] : []),
      tracks(store, scale, ({ key }) => key !== "steps"),
    ),
  );
  new ResizeObserver(() => stack.clientWidth !== scale.width && announce("size")).observe(stack);
  addGestures(stack, scale, (range) => {
    dragged = range;
    placeBand();
  });
  watch(["view", "selection", "sheets", "size"], placeBand);
  watch(["view", "selection", "ranks"], () =>
    store.need({ view: scale.view, selection: selected(store), ranks: state.ranks }),
  );
  return section("Timeline", HOW, stack);
}
