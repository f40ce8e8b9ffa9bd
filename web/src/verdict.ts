// The findings, worst first, each with the plots that prove it.

import type { Finding, Proof, Range } from "./data/report";
import type { Store } from "./data/store";
import { button, element } from "./dom";
import { LineChart } from "./lines";
import { live } from "./live";
import { jump, watch } from "./state";
import { percent } from "./units";

const FRAME = { left: 64, right: 22, height: 118, hasTimeAxis: true };

/** More chosen ranks than this say no more than none. */
const MOST_CHOSEN = 64;

function follow(store: Store, { ranks, onset_s, end_s }: Finding, { focus, layer }: Proof): void {
  const [first, last] = store.extent;
  const selection: Range | null = onset_s === null ? null : [onset_s, end_s ?? last];
  const isParticular = ranks.length < store.report.ranks.length && ranks.length <= MOST_CHOSEN;
  jump({
    view: focus[1] - focus[0] < last - first ? focus : null,
    selection,
    ranks: isParticular ? ranks : [],
    layer,
    flame: selection ? "time" : isParticular ? "rank" : "plain",
  });
  document.getElementById("timeline")?.scrollIntoView();
}

export function verdict(store: Store): HTMLElement {
  let charts: [LineChart, () => void][] = [];
  const opened = new Map<number, boolean>([[0, true]]);
  const card = (found: Finding, at: number): HTMLElement => {
    const [proof, go] = [store.report.proofs[at], () => follow(store, found, store.report.proofs[at])];
    const lines: [string, string | null][] = [
      ["Cause", found.summary],
      ["Where", found.where],
      ["Cost", found.lost_fraction === null ? null : `${percent(found.lost_fraction)} of the run.`],
      ["Try", found.advice],
    ];
    const terms = lines.flatMap(([term, text]) =>
      text === null ? [] : [element("dt", "", term), element("dd", "", text)],
    );
    const items = found.evidence.map((sentence) => element("li", "", sentence));
    const evidence = element("details", "", element("summary", "", "Evidence"), element("ul", "", ...items));
    evidence.open = opened.get(at) ?? false;
    evidence.addEventListener("toggle", () => opened.set(at, evidence.open));
    const plots = proof.plots.map((track) => {
      const [from_s, to_s] = proof.range;
      const chart = new LineChart(track, { ...FRAME, finding: at, marksChanges: track.key === "steps" });
      const show = (): void =>
        chart.show([[{ from_s, to_s }, track]], proof.range, chart.node.clientWidth, store.report);
      charts.push([chart, show]);
      return chart.node;
    });
    const words = element(
      "div",
      "",
      element("div", "hint", `Finding ${at + 1} · ${found.severity}`),
      element("h3", "", found.headline),
      element("dl", "", ...terms),
      items.length > 0 && evidence,
      button("Show on the timeline", go),
    );
    const node = element(
      "article",
      `finding is-${found.severity}`,
      words,
      plots.length > 0 && element("div", "proof", ...plots),
    );
    node.addEventListener("click", (event) => {
      const isReading = !getSelection()?.isCollapsed || (event.target as Element).closest("button, details");
      if (!isReading) go();
    });
    return node;
  };
  const node = live("", [], () => {
    for (const [chart] of charts) chart.destroy();
    charts = [];
    const { all_clear, findings } = store.report;
    return [all_clear !== null && element("h3", "all-clear", all_clear), ...findings.map(card)];
  });
  watch(["size", "theme"], () => {
    for (const [, show] of charts) show();
  });
  return node;
}
