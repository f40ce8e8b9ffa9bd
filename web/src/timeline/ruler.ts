// The time axis, and the strip that says where single calls were kept.

import { canvas, fillCell, HATCHING_CSS, hatching, resetCanvas, write } from "../canvas";
import type { Store } from "../data/store";
import { binRange, binsIn, type Extent, rangeOf } from "../data/tile";
import { element, key } from "../dom";
import { overlap } from "../numbers";
import { subscribe } from "../state";
import { COMPUTE, cssColour, KERNEL } from "../theme";
import { describeOnHover } from "../tooltip";
import { percent } from "../units";
import { LEFT, type Scale, ticks } from "./scale";

const STRIP_HEIGHT = 9;

export function ruler(store: Store, scale: Scale): HTMLElement {
  const node = canvas("Time since the start of the run");
  subscribe(["view", "tiles", "theme", "size"], () => {
    const context = resetCanvas(node, scale.width, 30);
    const x = scale.x;
    const [first, last] = store.extent;
    const [left, right] = scale.view.map((time) => LEFT + (scale.plotWidth * (time - first)) / (last - first));
    write(context, "Run time", 0, 17, "left");
    fillCell(context, cssColour("rule"), [LEFT, 2, LEFT + scale.plotWidth, 6]);
    fillCell(context, cssColour("muted"), [left - 1, 2, right + 1, 6]);
    for (const [time, label] of ticks(scale.view, scale.plotWidth)) {
      fillCell(context, cssColour("muted"), [x(time), 25, x(time), 30]);
      write(context, label, Math.min(x(time), scale.width - context.measureText(label).width / 2), 17, "center");
    }
  });
  describeOnHover(node, () => ["Drag to pan", "The bar above shows which part of the run is in view."]);
  return element("div", "ruler", node);
}

/** Where the file holds single calls, unless that is everywhere. */
function partlyStored({ storedEvents, report }: Store): Extent[] {
  if (!storedEvents) return [];
  const [only] = storedEvents;
  const isAll = storedEvents.length === 1 && only.to_s - only.from_s >= report.job.duration_s - 1e-6;
  return isAll ? [] : storedEvents;
}

export function keptStrip(store: Store, scale: Scale): HTMLElement {
  const node = canvas("Where single calls were kept");
  const stored = partlyStored(store);
  subscribe(["view", "tiles", "theme", "size"], () => {
    const context = resetCanvas(node, scale.width, STRIP_HEIGHT + 10);
    const x = scale.x;
    write(context, "Calls kept", LEFT - 10, 4 + STRIP_HEIGHT / 2, "right");
    const stripes = hatching(context);
    for (const tile of store.tiles) {
      const [first, end] = binsIn(tile, tile.bin_s, scale.view);
      for (let bin = first; bin < end; bin++) {
        const [left, right] = binRange(tile, tile.bin_s, bin).map(x);
        const colour = tile.kept[bin] > 0.995 ? COMPUTE : tile.kept[bin] > 0 ? KERNEL : stripes;
        fillCell(context, cssColour("page"), [left, 4, right, 4 + STRIP_HEIGHT]);
        fillCell(context, colour, [left, 4, right, 4 + STRIP_HEIGHT]);
      }
    }
    for (const { from_s, to_s } of stored.filter((extent) => overlap(rangeOf(extent), scale.view) > 0)) {
      fillCell(context, cssColour("ink"), [x(from_s) - 2, 6 + STRIP_HEIGHT, x(to_s) + 2, 10 + STRIP_HEIGHT]);
    }
  });
  describeOnHover(node, (x) => {
    const time = scale.timeAt(x);
    const tile = store.finestOver([time, time]);
    const bin = Math.min(tile.kept.length - 1, Math.floor((time - tile.from_s) / tile.bin_s));
    const how = tile.traced[bin] ? "measured call by call" : "estimated from counters";
    const share = `Single calls cover ${percent(tile.kept[bin])} of the ranks' time here`;
    return scale.isInside(x)
      ? [tile.kept[bin] > 0 ? share : "Only counters were kept here", `Waits are ${how}.`]
      : null;
  });
  const legend = element(
    "p",
    "hint legend indented",
    key(COMPUTE, "every call: waits are measured"),
    key(KERNEL, "some calls"),
    key(HATCHING_CSS, "only counters: waits are estimated"),
    stored.length > 0 && key("var(--ink)", "calls that this file holds; perfreport serve has all"),
  );
  return element("div", "", node, legend);
}
