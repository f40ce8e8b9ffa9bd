// The time axis, and the strip that says where single calls were kept.

import { begin, canvas, fillCell, HATCHING_CSS, hatching, write } from "../canvas";
import { binRange, binsIn } from "../data/sheet";
import type { Store } from "../data/store";
import { element, key } from "../dom";
import { overlap } from "../numbers";
import { watch } from "../state";
import { COMPUTE, cssColour, KERNEL } from "../theme";
import { describeOnHover } from "../tooltip";
import { percent } from "../units";
import { LEFT, type Scale, ticks } from "./scale";

const STRIP = 9;

export function ruler(store: Store, scale: Scale): HTMLElement {
  const node = canvas("Time since the start of the run");
  watch(["view", "sheets", "theme", "size"], () => {
    const [pen, x, [first, last]] = [begin(node, scale.width, 30), scale.x, store.extent];
    const [left, right] = scale.view.map((time) => LEFT + (scale.plotWidth * (time - first)) / (last - first));
    write(pen, "Run time", 0, 17, "left");
    fillCell(pen, cssColour("rule"), [LEFT, 2, LEFT + scale.plotWidth, 6]);
    fillCell(pen, cssColour("muted"), [left - 1, 2, right + 1, 6]);
    for (const [time, label] of ticks(scale.view, scale.plotWidth)) {
      fillCell(pen, cssColour("muted"), [x(time), 25, x(time), 30]);
      write(pen, label, Math.min(x(time), scale.width - pen.measureText(label).width / 2), 17, "center");
    }
  });
  describeOnHover(node, () => ["Drag to pan", "The bar above shows which part of the run is in view."]);
  return element("div", "ruler", node);
}

export function keptStrip(store: Store, scale: Scale): HTMLElement {
  const node = canvas("Where single calls were kept");
  const held =
    store.held?.length === 1 && store.held[0].to_s - store.held[0].from_s >= store.report.job.duration_s - 1e-6
      ? []
      : (store.held ?? []);
  watch(["view", "sheets", "theme", "size"], () => {
    const [pen, x] = [begin(node, scale.width, STRIP + 10), scale.x];
    write(pen, "Calls kept", LEFT - 10, 4 + STRIP / 2, "right");
    const stripes = hatching(pen);
    for (const sheet of store.sheets) {
      const [first, end] = binsIn(sheet, sheet.bin_s, scale.view);
      for (let bin = first; bin < end; bin++) {
        const [left, right] = binRange(sheet, sheet.bin_s, bin).map(x);
        const colour = sheet.kept[bin] > 0.995 ? COMPUTE : sheet.kept[bin] > 0 ? KERNEL : stripes;
        fillCell(pen, cssColour("page"), [left, 4, right, 4 + STRIP]);
        fillCell(pen, colour, [left, 4, right, 4 + STRIP]);
      }
    }
    for (const { from_s, to_s } of held.filter((it) => overlap([it.from_s, it.to_s], scale.view) > 0)) {
      fillCell(pen, cssColour("ink"), [x(from_s) - 2, 6 + STRIP, x(to_s) + 2, 10 + STRIP]);
    }
  });
  describeOnHover(node, (x) => {
    const time = scale.timeAt(x);
    const sheet = store.finestOver([time, time]);
    const bin = Math.min(sheet.kept.length - 1, Math.floor((time - sheet.from_s) / sheet.bin_s));
    const how = sheet.traced[bin] ? "measured call by call" : "estimated from counters";
    const share = `Single calls cover ${percent(sheet.kept[bin])} of the ranks' time here`;
    return scale.isInside(x)
      ? [sheet.kept[bin] > 0 ? share : "Only counters were kept here", `Waits are ${how}.`]
      : null;
  });
  const legend = element(
    "p",
    "hint legend indented",
    key(COMPUTE, "every call: waits are measured"),
    key(KERNEL, "some calls"),
    key(HATCHING_CSS, "only counters: waits are estimated"),
    held.length > 0 && key("var(--ink)", "calls that this file holds; perfreport serve has all"),
  );
  return element("div", "", node, legend);
}
