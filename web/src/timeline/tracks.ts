// Tracks of lines on the timeline's axis.

import type { Track } from "../data/sheet";
import type { Store } from "../data/store";
import { element } from "../dom";
import { LineChart, type Piece } from "../lines";
import { watch } from "../state";
import { LEFT, RIGHT, type Scale } from "./scale";

export function tracks(store: Store, scale: Scale, isWanted: (track: Track) => boolean): HTMLElement {
  const node = element("div", "");
  let [charts, shape] = [new Map<string, LineChart>(), ""];
  watch(["view", "sheets", "theme", "size"], () => {
    const wanted = store.whole.tracks.filter(isWanted);
    const shapeNow = JSON.stringify(wanted.map(({ key, lines }) => [key, lines.map((line) => line.label)]));
    if (shapeNow !== shape) {
      for (const chart of charts.values()) chart.destroy();
      const chartOf = (track: Track): [string, LineChart] => {
        const marksChanges = track.key === "steps";
        const frame = { left: LEFT, right: RIGHT, height: marksChanges ? 110 : 62, hasTimeAxis: false, marksChanges };
        return [track.key, new LineChart(track, frame)];
      };
      [charts, shape] = [new Map(wanted.map(chartOf)), shapeNow];
      node.replaceChildren(...[...charts.values()].map((chart) => chart.node));
    }
    const view = scale.view;
    for (const [key, chart] of charts) {
      const pieces = store.sheets.flatMap((sheet) => {
        const track = sheet.tracks.find((it) => it.key === key);
        const isTooFine = track && (track.bin_s * scale.plotWidth) / (view[1] - view[0]) < 0.5;
        const isCovered = sheet !== store.whole && sheet.to_s <= store.whole.to_s;
        return track && !(isTooFine && isCovered) ? [[sheet, track] as Piece] : [];
      });
      chart.show(pieces, view, scale.width, store.report);
    }
  });
  return node;
}
