// The rank-by-time heat map, with the node and GPU tracks under it on the same axis.

import { type Chart, chart, cssColour, fillCell, heat, heatLegend, type Pen, roundStep, SERIES, write } from "./canvas";
import type { Layer, Report, Timeline, Track } from "./data";
import { choices, element, key, largest, section } from "./dom";
import { formats, moment, seconds } from "./units";

const LEFT = 72;
const RIGHT = 28;
const TALLEST_MAP = 512;
const TRACK_HEIGHT = 68;
const CLOCK_STEPS = [30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

class Axis {
  constructor(
    readonly timeline: Timeline,
    readonly length: number,
  ) {}

  /** Where a bin begins. The last one may be short. */
  x(bin: number, width: number): number {
    return LEFT + Math.min((bin * this.timeline.bin_s) / this.length, 1) * (width - LEFT - RIGHT);
  }

  binAt(x: number, width: number): number | null {
    const share = (x - LEFT) / (width - LEFT - RIGHT);
    return share >= 0 && share < 1 ? Math.floor((share * this.length) / this.timeline.bin_s) : null;
  }

  when(bin: number): string {
    return `at ${moment(this.timeline.start_s + bin * this.timeline.bin_s, this.timeline.bin_s / 2)}`;
  }

  ticks(width: number): { x: number; label: string }[] {
    const { start_s, bin_s } = this.timeline;
    const least = (this.length * 90) / Math.max(width - LEFT - RIGHT, 90);
    const step = (least > 20 && CLOCK_STEPS.find((candidate) => candidate >= least)) || roundStep(least);
    const first = Math.ceil(start_s / step);
    const times = Array.from(
      { length: Math.floor((start_s + this.length) / step) - first + 1 },
      (_, at) => (first + at) * step,
    );
    return times.map((time) => ({ x: this.x((time - start_s) / bin_s, width), label: moment(time, step) }));
  }

  ruler(): HTMLElement {
    const draw = (pen: Pen, width: number): void => {
      for (const { x, label } of this.ticks(width)) {
        fillCell(pen, cssColour("muted"), x, 0, x, 4);
        write(pen, label, x, 13, "center");
      }
    };
    return chart("Time since the start of the run", 22, draw).node;
  }
}

const topOf = (layer: Layer): number => (layer.unit === "share" ? 1 : largest(layer.values) || 1);

function heatMap(report: Report, axis: Axis, current: () => Layer): Chart {
  const { bins } = axis.timeline;
  const group = Math.ceil(report.ranks.length / TALLEST_MAP);
  const rows = Math.ceil(report.ranks.length / group);
  const rowHeight = Math.min(28, Math.floor(TALLEST_MAP / rows));
  // Where ranks share a row, it shows the one that stands out, so that a single straggler stays visible.
  const sample = (row: number, bin: number): { at: number; value: number } | null => {
    const { values, key: name } = current();
    let found: { at: number; value: number } | null = null;
    for (let at = row * group; at < Math.min((row + 1) * group, report.ranks.length); at++) {
      const value = values[at * bins + bin];
      if (value !== null && (!found || (name === "wait" ? value < found.value : value > found.value)))
        found = { at, value };
    }
    return found;
  };
  const draw = (pen: Pen, width: number): void => {
    const top = topOf(current());
    const labelEvery = roundStep(Math.max(1, 16 / rowHeight));
    for (let row = 0; row < rows; row++) {
      const y = row * rowHeight;
      for (let bin = 0; bin < bins; bin++) {
        const found = sample(row, bin);
        const colour = found ? heat(found.value / top) : "#8884";
        fillCell(pen, colour, axis.x(bin, width), y, axis.x(bin + 1, width), y + rowHeight - Number(rowHeight > 10));
      }
      if (row % labelEvery === 0)
        write(pen, `rank ${report.ranks[row * group].rank}`, LEFT - 8, Math.max(y + rowHeight / 2, 6), "right");
    }
  };
  return chart("Ranks by time", rows * rowHeight, draw, (x, y, width) => {
    const bin = axis.binAt(x, width);
    const found = bin === null ? null : sample(Math.floor(y / rowHeight), bin);
    if (bin === null || !found) return null;
    const { rank, host } = report.ranks[found.at];
    const lines = axis.timeline.layers.map(
      (layer) => `${layer.title}: ${formats[layer.unit](layer.values[found.at * bins + bin])}`,
    );
    return [`Rank ${rank} on ${host}, ${axis.when(bin)}`, ...lines].join("\n");
  });
}

function methodStrip(axis: Axis): HTMLElement {
  const [measured, estimated] = [SERIES[2], "#8886"];
  const draw = (pen: Pen, width: number): void => {
    for (const [bin, traced] of axis.timeline.traced.entries()) {
      fillCell(pen, traced ? measured : estimated, axis.x(bin, width), 3, axis.x(bin + 1, width), 8);
    }
  };
  const legend = element(
    "p",
    "hint legend",
    "The thin strip says how waits were found:",
    key(measured, "measured call by call"),
    key(estimated, "estimated from counters"),
  );
  return element("div", "", chart("How waits were found", 9, draw).node, axis.ruler(), legend);
}

function lineTrack(track: Track, axis: Axis): HTMLElement {
  const format = formats[track.unit];
  const top = track.unit === "share" ? 1 : largest(track.lines.map((line) => largest(line.values))) * 1.1 || 1;
  const y = (value: number): number => TRACK_HEIGHT - 7 - (value / top) * (TRACK_HEIGHT - 14);
  const draw = (pen: Pen, width: number): void => {
    for (const { x } of axis.ticks(width)) fillCell(pen, cssColour("rule"), x, y(top), x, y(0));
    for (const level of [0, top]) {
      fillCell(pen, cssColour("rule"), LEFT, y(level), width - RIGHT, y(level));
      write(pen, format(level), LEFT - 8, y(level), "right");
    }
    pen.lineWidth = 1.5;
    for (const [at, { values }] of track.lines.entries()) {
      pen.strokeStyle = SERIES[at];
      pen.beginPath();
      for (const [bin, value] of values.entries()) {
        if (value === null) continue;
        if (bin === 0 || values[bin - 1] === null) pen.moveTo(axis.x(bin, width), y(value));
        pen.lineTo(axis.x(bin, width), y(value));
        pen.lineTo(axis.x(bin + 1, width), y(value));
      }
      pen.stroke();
    }
  };
  const { node } = chart(track.title, TRACK_HEIGHT, draw, (x, _, width) => {
    const bin = axis.binAt(x, width);
    if (bin === null) return null;
    return [
      `${track.title} ${axis.when(bin)}`,
      ...track.lines.map((line) => `${line.label}: ${format(line.values[bin])}`),
    ].join("\n");
  });
  const keys = track.lines.map((line, at) => key(SERIES[at], line.label));
  return element(
    "div",
    "track",
    element("p", "legend", element("b", "", track.title), ...keys, element("span", "hint", track.meaning)),
    node,
  );
}

export function timelineSection(report: Report, timeline: Timeline): HTMLElement {
  const axis = new Axis(timeline, report.job.duration_s || timeline.bin_s);
  let layer = timeline.layers[0];
  const map = heatMap(report, axis, () => layer);
  const legend = element("p", "legend");
  const picker = choices(
    timeline.layers.map(({ title }) => title),
    (index) => {
      layer = timeline.layers[index];
      legend.replaceChildren(heatLegend(topOf(layer), formats[layer.unit]), element("span", "hint", layer.meaning));
      map.redraw();
    },
  );
  const explanation = `A row for each rank, in steps of ${seconds(timeline.bin_s)}. Point at a cell for its numbers; grey means no data.`;
  const tracks = timeline.tracks.map((track) => lineTrack(track, axis));
  return section("Timeline", explanation, picker, legend, map.node, methodStrip(axis), ...tracks, axis.ruler());
}
