// A chart of stepped lines over time, drawn by uPlot.

import uPlot from "uplot";
import { FONT } from "./canvas";
import type { Maybe, Range, Report } from "./data/report";
import { binRange, binsIn, type Extent, type Metric, rangeOf, type Track } from "./data/sheet";
import { element, key } from "./dom";
import { bisect, largest, roundStep } from "./numbers";
import { cssColour, MARK, SERIES } from "./theme";
import { ticks } from "./timeline/scale";
import { describeOnHover } from "./tooltip";
import { formats, moment } from "./units";

/** A track, and the time that it covers. */
export type Piece = [Extent, Track];

export interface Frame {
  left: number;
  right: number;
  height: number;
  hasTimeAxis: boolean;
  /** Whether the findings' onsets are labelled, and slowed phases shaded. */
  marksChanges: boolean;
  /** The one finding to mark, by its place in the report. */
  finding?: number;
}

/** So that lines differ in more than colour. */
const DASHES = [[], [], [5, 2], [2, 2], [8, 2, 2, 2], [1, 3]];

/** The times at which any line changes, and each line's values. A later piece hides what it covers of an earlier one. */
function sample(pieces: Piece[], labels: string[], view: Range): [number[], ...Maybe[][]] {
  const inner = pieces.flatMap(([extent]) => rangeOf(extent)).filter((edge) => edge > view[0] && edge < view[1]);
  const edges = [...new Set([...view, ...inner])].sort((a, b) => a - b);
  const [times, lines]: [number[], Maybe[][]] = [[], labels.map(() => [])];
  const add = (time: number, value: (line: number) => Maybe): void => {
    // A step ends where its bin does, even if no value follows.
    const ending = lines.map((values, line) => (value(line) === null ? (values.at(-1) ?? null) : value(line)));
    const sets = ending.some((last, line) => last !== value(line)) ? [ending] : [];
    for (const values of [...sets, lines.map((_, line) => value(line))]) {
      times.push(time);
      for (const [line, own] of lines.entries()) own.push(values[line]);
    }
  };
  for (const [at, from] of edges.slice(0, -1).entries()) {
    const piece = pieces.filter(([extent]) => extent.from_s <= from && from < extent.to_s).at(-1);
    if (!piece) {
      add(from, () => null);
      continue;
    }
    const [extent, { bin_s, lines: own }] = piece;
    const values = labels.map((label) => own.find((line) => line.label === label)?.values ?? []);
    const [first, end] = binsIn(extent, bin_s, [from, edges[at + 1]]);
    for (let bin = first; bin < end; bin++) {
      add(Math.max(from, binRange(extent, bin_s, bin)[0]), (line) => values[line][bin] ?? null);
    }
  }
  add(view[1], () => null);
  return [times, ...lines];
}

function topOf({ unit }: Metric, most: number): number {
  if (unit === "share") return 1;
  const step = roundStep((most || 1) / 5);
  return Math.ceil((most * 1.04 || 1) / step) * step;
}

export class LineChart {
  readonly node: HTMLElement;
  private readonly plot: uPlot;
  private view: Range = [0, 1];
  private top = 1;
  private report?: Report;

  constructor(
    private readonly track: Track,
    private readonly frame: Frame,
  ) {
    const { title, meaning, unit, lines } = track;
    const keys = lines.map((line, at) => key(SERIES[at], line.label));
    const legend = element(
      "p",
      "legend",
      element("b", "", title),
      ...(unit === "seconds" && track.key === "steps" ? [] : keys),
    );
    legend.append(element("span", "hint", meaning));
    const axis = {
      font: FONT,
      stroke: () => cssColour("muted"),
      grid: { stroke: () => cssColour("rule"), width: 1 },
      ticks: { show: false },
    };
    const timeTicks = (): [number, string][] => ticks(this.view, this.plot.width - frame.left - frame.right);
    const holder = element("div", "plot");
    this.plot = new uPlot(
      {
        width: frame.left + frame.right + 100,
        height: frame.height,
        padding: [7, frame.right, frame.hasTimeAxis ? 0 : 7, 0],
        legend: { show: false },
        cursor: { show: false },
        scales: { x: { time: false, range: () => this.view }, y: { range: () => [0, this.top] } },
        axes: [
          {
            ...axis,
            size: frame.hasTimeAxis ? 22 : 0,
            gap: 4,
            splits: () => timeTicks().map(([time]) => time),
            values: () => timeTicks().map(([, label]) => (frame.hasTimeAxis ? label : "")),
          },
          {
            ...axis,
            size: frame.left,
            splits: () => (frame.height > 80 ? [0, this.top / 2, this.top] : [0, this.top]),
            values: (_, levels) => levels.map(formats[unit]),
          },
        ],
        series: [
          {},
          ...lines.map((_, at) => ({
            stroke: SERIES[at],
            width: 1.5,
            dash: DASHES[at],
            points: { show: false },
            paths: uPlot.paths.stepped?.({ align: 1 }),
          })),
        ],
        hooks: { drawClear: [() => this.drawChanges()] },
      },
      [[], ...lines.map(() => [])],
      holder,
    );
    holder.setAttribute("role", "img");
    holder.setAttribute("aria-label", title);
    describeOnHover(holder, (x) => this.describe(x));
    this.node = element("div", "track", legend, holder);
  }

  show(pieces: Piece[], view: Range, width: number, report: Report): void {
    const data = sample(
      pieces,
      this.track.lines.map((line) => line.label),
      view,
    );
    [this.view, this.report] = [view, report];
    this.top = topOf(this.track, largest(data.slice(1).map(largest)));
    if (width !== this.plot.width) this.plot.setSize({ width, height: this.frame.height });
    this.plot.setData(data);
    this.plot.redraw(true, true);
  }

  destroy(): void {
    this.plot.destroy();
  }

  private drawChanges(): void {
    const { ctx: pen, bbox } = this.plot;
    const [from, to] = this.view;
    const x = (time: number): number => bbox.left + bbox.width * Math.min(Math.max((time - from) / (to - from), 0), 1);
    pen.save();
    pen.fillStyle = `${MARK}22`;
    for (const phase of (this.frame.marksChanges && this.report?.phases) || []) {
      if (phase.kind === "slowed")
        pen.fillRect(x(phase.from_s), bbox.top, x(phase.to_s) - x(phase.from_s), bbox.height);
    }
    [pen.font, pen.textBaseline] = [`${11 * devicePixelRatio}px system-ui, sans-serif`, "top"];
    for (const [at, { onset_s, end_s }] of (this.report?.findings ?? []).entries()) {
      for (const [time, what] of [
        [onset_s, "begins"],
        [end_s, "ends"],
      ] as const) {
        if (time === null || time < from || time > to || (this.frame.finding ?? at) !== at) continue;
        pen.fillStyle = MARK;
        pen.fillRect(x(time), bbox.top, devicePixelRatio, bbox.height);
        if (!this.frame.marksChanges) continue;
        const isLeft = x(time) > bbox.left + 100 * devicePixelRatio && (what === "begins" || x(time) > bbox.width);
        [pen.fillStyle, pen.textAlign] = [cssColour("ink"), isLeft ? "right" : "left"];
        const top = bbox.top + (2 + 12 * (at % 3)) * devicePixelRatio;
        pen.fillText(`finding ${at + 1} ${what}`, x(time) + (isLeft ? -4 : 5) * devicePixelRatio, top);
      }
    }
    pen.restore();
  }

  private describe(x: number): string[] | null {
    const share = (x - this.frame.left) / (this.plot.width - this.frame.left - this.frame.right);
    if (share < 0 || share > 1) return null;
    const [[times, ...lines], length] = [this.plot.data, this.view[1] - this.view[0]];
    const time = this.view[0] + share * length;
    const at = bisect(0, times.length, (index) => times[index] <= time) - 1;
    const value = (line: number): string => formats[this.track.unit](lines[line][at] ?? null);
    const heading = `${this.track.title} at ${moment(time, length / 500)}`;
    return [heading, ...this.track.lines.map(({ label }, line) => `${label}: ${value(line)}`)];
  }
}
