// Tracks of lines on the timeline's axis.

import type { Store } from "../data/store";
import { trackOf } from "../data/tile";
import { element } from "../dom";
import type { Track } from "../generated/types";
import { LineChart, type TrackPart } from "../lines";
import { subscribe } from "../state";
import { LEFT, RIGHT, type Scale } from "./scale";

function chartOf(track: Track): LineChart {
  const marksChanges = track.key === "steps";
  const height = marksChanges ? 110 : 62;
  return new LineChart(track, { left: LEFT, right: RIGHT, height, hasTimeAxis: false, marksChanges });
}

/** Coarsest first. A close-up is left out while its bins are thinner than half a pixel. */
function partsOf(store: Store, scale: Scale, key: string): TrackPart[] {
  const [from, to] = scale.view;
  const parts: TrackPart[] = [];
  for (const tile of store.tiles) {
    const track = trackOf(tile, key);
    if (!track) continue;
    const isTooFine = (track.bin_s * scale.plotWidth) / (to - from) < 0.5;
    if (!(isTooFine && store.isCloseUp(tile))) parts.push([tile, track]);
  }
  return parts;
}

export function tracks(store: Store, scale: Scale, isWanted: (track: Track) => boolean): HTMLElement {
  const node = element("div", "");
  let charts: LineChart[] = [];
  let shownLabels = "";
  subscribe(["view", "tiles", "theme", "size"], () => {
    const wanted = store.whole.tracks.filter(isWanted);
    const labels = JSON.stringify(wanted.map(({ key, lines }) => [key, lines.map((line) => line.label)]));
    if (labels !== shownLabels) {
      for (const chart of charts) chart.destroy();
      charts = wanted.map(chartOf);
      shownLabels = labels;
      node.replaceChildren(...charts.map((chart) => chart.node));
    }
    for (const chart of charts)
      chart.show(partsOf(store, scale, chart.track.key), scale.view, scale.width, store.report);
  });
  return node;
}
