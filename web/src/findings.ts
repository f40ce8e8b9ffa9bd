// The findings, worst first, each with its evidence.

import type { Store } from "./data/store";
import { button, type Child, element } from "./dom";
import type { EvidencePlots, Finding } from "./generated/types";
import { LineChart } from "./lines";
import type { Range } from "./numbers";
import { reactive } from "./reactive";
import { navigate, subscribe } from "./state";
import { percent } from "./units";

const FRAME = { left: 84, right: 22, height: 118, hasTimeAxis: true };

/** More chosen ranks than this say no more than none. */
const MAX_CHOSEN_RANKS = 64;

/** The findings whose evidence is unfolded, by index. It outlasts the cards, which are made anew as a job goes on. */
const unfolded = new Set([0]);

function showOnTimeline(store: Store, { ranks, onset_s, end_s }: Finding, { focus, layer }: EvidencePlots): void {
  const [first, last] = store.extent;
  const selection: Range | null = onset_s === null ? null : [onset_s, end_s ?? last];
  const namesFewRanks = ranks.length < store.report.ranks.length && ranks.length <= MAX_CHOSEN_RANKS;
  navigate({
    view: focus[1] - focus[0] < last - first ? focus : null,
    selection,
    ranks: namesFewRanks ? ranks : [],
    layer,
    flame: selection ? "time" : namesFewRanks ? "rank" : "plain",
  });
  document.getElementById("timeline")?.scrollIntoView();
}

function details(finding: Finding): HTMLElement {
  const list = element("dl", "");
  const add = (term: string, text: string): void => list.append(element("dt", "", term), element("dd", "", text));
  add("Cause", finding.summary);
  if (finding.where !== null) add("Where", finding.where);
  if (finding.lost_fraction !== null) add("Cost", `${percent(finding.lost_fraction)} of the run.`);
  add("Try", finding.advice);
  return list;
}

function evidence(finding: Finding, index: number): Child {
  if (!finding.evidence.length) return false;
  const items = finding.evidence.map((sentence) => element("li", "", sentence));
  const node = element("details", "", element("summary", "", "Evidence"), element("ul", "", ...items));
  node.open = unfolded.has(index);
  node.addEventListener("toggle", () => (node.open ? unfolded.add(index) : unfolded.delete(index)));
  return node;
}

function card(store: Store, index: number, charts: LineChart[]): HTMLElement {
  const finding = store.report.findings[index];
  const show = (): void => showOnTimeline(store, finding, store.report.evidence_plots[index]);
  const text = element(
    "div",
    "",
    element("div", "hint", `Finding ${index + 1} · ${finding.severity}`),
    element("h3", "", finding.headline),
    details(finding),
    evidence(finding, index),
    button("Show on the timeline", show),
  );
  const plots = charts.length > 0 && element("div", "evidence-plots", ...charts.map((chart) => chart.node));
  const node = element("article", `finding is-${finding.severity}`, text, plots);
  node.addEventListener("click", (event) => {
    const isReading = !getSelection()?.isCollapsed || (event.target as Element).closest("button, details");
    if (!isReading) show();
  });
  return node;
}

function chartsOf({ tracks }: EvidencePlots, finding: number): LineChart[] {
  return tracks.map((track) => new LineChart(track, { ...FRAME, finding, marksChanges: track.key === "steps" }));
}

export function findings(store: Store): HTMLElement {
  /** For each finding. */
  let charts: LineChart[][] = [];
  const node = reactive("", [], () => {
    for (const chart of charts.flat()) chart.destroy();
    const { all_clear, evidence_plots } = store.report;
    charts = evidence_plots.map(chartsOf);
    const cards = charts.map((own, index) => card(store, index, own));
    return [all_clear !== null && element("h3", "all-clear", all_clear), ...cards];
  });
  subscribe(["size", "theme"], () => {
    for (const [index, { range }] of store.report.evidence_plots.entries()) {
      const extent = { from_s: range[0], to_s: range[1] };
      for (const chart of charts[index])
        chart.show([[extent, chart.track]], range, chart.node.clientWidth, store.report);
    }
  });
  return node;
}
