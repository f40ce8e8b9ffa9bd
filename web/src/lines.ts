// A chart of stepped lines over time, drawn by uPlot.

import uPlot from "uplot";
import { FONT } from "./canvas";
import { binRange, binsIn, type Extent, rangeOf } from "./data/tile";
import { element, key } from "./dom";
import type { PageReport, Track } from "./generated/types";
import { bisect, clamp, type Maybe, maxOf, type Range, roundStep } from "./numbers";
import { cssColour, MARK, SERIES } from "./theme";
import { ticks } from "./timeline/scale";
import { describeOnHover } from "./tooltip";
import { formatOf, moment } from "./units";

/** A track, and the time that it covers. */
export type TrackPart = [Extent, Track];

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

/** The times at which any line changes, and each line's values: the columns that uPlot takes. */
class Columns {
  readonly times: number[] = [];
  readonly lines: Maybe[][];

  constructor(lineCount: number) {
    this.lines = Array.from({ length: lineCount }, () => []);
  }

  add(time: number, values: Maybe[]): void {
    // A step ends where its bin does, even if no value follows.
    const prolonged = values.map((value, line) => value ?? this.lines[line].at(-1) ?? null);
    if (prolonged.some((value, line) => value !== values[line])) this.push(time, prolonged);
    this.push(time, values);
  }

  private push(time: number, values: Maybe[]): void {
    this.times.push(time);
    for (const [line, value] of values.entries()) this.lines[line].push(value);
  }
}

/** A later part hides what it covers of an earlier one. */
function columnsOf(parts: TrackPart[], labels: string[], view: Range): Columns {
  const inner = parts.flatMap(([extent]) => rangeOf(extent)).filter((edge) => edge > view[0] && edge < view[1]);
  const edges = [...new Set([...view, ...inner])].sort((a, b) => a - b);
  const columns = new Columns(labels.length);
  const nothing = labels.map(() => null);
  for (const [index, from] of edges.slice(0, -1).entries()) {
    const part = parts.findLast(([extent]) => extent.from_s <= from && from < extent.to_s);
    if (!part) {
      columns.add(from, nothing);
      continue;
    }
    const [extent, track] = part;
    const lines = labels.map((label) => track.lines.find((line) => line.label === label)?.values ?? []);
    const [first, end] = binsIn(extent, track.bin_s, [from, edges[index + 1]]);
    for (let bin = first; bin < end; bin++) {
      const [start] = binRange(extent, track.bin_s, bin);
      const values = lines.map((line) => line[bin] ?? null);
      columns.add(Math.max(from, start), values);
    }
  }
  columns.add(view[1], nothing);
  return columns;
}

function legendOf({ key: name, title, meaning, unit, lines }: Track): HTMLElement {
  const isStepTime = unit === "seconds" && name === "steps";
  const keys = isStepTime ? [] : lines.map((line, index) => key(SERIES[index], line.label));
  return element("p", "legend", element("b", "", title), ...keys, element("span", "hint", meaning));
}

function topOf({ unit }: Track, max: number): number {
  if (unit === "share") return 1;
  const step = roundStep((max || 1) / 5);
  return Math.ceil((max * 1.04 || 1) / step) * step;
}

export class LineChart {
  readonly node: HTMLElement;
  private readonly plot: uPlot;
  private view: Range = [0, 1];
  private top = 1;
  private report?: PageReport;

  constructor(
    readonly track: Track,
    private readonly frame: Frame,
  ) {
    const holder = element("div", "plot");
    this.plot = new uPlot(this.options(), [[], ...track.lines.map(() => [])], holder);
    holder.setAttribute("role", "img");
    holder.setAttribute("aria-label", track.title);
    describeOnHover(holder, (x) => this.describe(x));
    this.node = element("div", "track", legendOf(track), holder);
  }

  show(parts: TrackPart[], view: Range, width: number, report: PageReport): void {
    const labels = this.track.lines.map((line) => line.label);
    const { times, lines } = columnsOf(parts, labels, view);
    this.view = view;
    this.report = report;
    this.top = topOf(this.track, maxOf(lines.map(maxOf)));
    if (width !== this.plot.width) this.plot.setSize({ width, height: this.frame.height });
    this.plot.setData([times, ...lines]);
    this.plot.redraw(true, true);
  }

  destroy(): void {
    this.plot.destroy();
  }

  private options(): uPlot.Options {
    const { left, right, height, hasTimeAxis } = this.frame;
    const axis = {
      font: FONT,
      stroke: () => cssColour("muted"),
      grid: { stroke: () => cssColour("rule"), width: 1 },
      ticks: { show: false },
    };
    const timeTicks = (): [number, string][] => ticks(this.view, this.plot.width - left - right);
    const timeAxis: uPlot.Axis = {
      ...axis,
      size: hasTimeAxis ? 22 : 0,
      gap: 4,
      splits: () => timeTicks().map(([time]) => time),
      values: () => timeTicks().map(([, label]) => (hasTimeAxis ? label : "")),
    };
    const valueAxis: uPlot.Axis = {
      ...axis,
      size: left,
      splits: () => (height > 80 ? [0, this.top / 2, this.top] : [0, this.top]),
      values: (_, levels) => levels.map(formatOf(this.track.unit)),
    };
    const series = this.track.lines.map((_, index) => ({
      stroke: SERIES[index],
      width: 1.5,
      dash: DASHES[index],
      points: { show: false },
      paths: uPlot.paths.stepped?.({ align: 1 }),
    }));
    return {
      width: left + right + 100,
      height,
      padding: [7, right, hasTimeAxis ? 0 : 7, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: () => this.view }, y: { range: () => [0, this.top] } },
      axes: [timeAxis, valueAxis],
      series: [{}, ...series],
      hooks: { drawClear: [() => this.drawChanges()] },
    };
  }

  /** In the canvas's own pixels. */
  private x(time: number): number {
    const [from, to] = this.view;
    return this.plot.bbox.left + this.plot.bbox.width * clamp((time - from) / (to - from), 0, 1);
  }

  private drawChanges(): void {
    if (!this.report) return;
    this.plot.ctx.save();
    if (this.frame.marksChanges) this.shadeSlowPhases(this.report);
    for (const [index, { onset_s, end_s }] of this.report.findings.entries()) {
      if ((this.frame.finding ?? index) !== index) continue;
      this.markFinding(index, onset_s, "begins");
      this.markFinding(index, end_s, "ends");
    }
    this.plot.ctx.restore();
  }

  private shadeSlowPhases({ phases }: PageReport): void {
    const { ctx: context, bbox } = this.plot;
    context.fillStyle = `${MARK}22`;
    for (const { from_s, to_s } of phases.filter((phase) => phase.kind === "slowed")) {
      context.fillRect(this.x(from_s), bbox.top, this.x(to_s) - this.x(from_s), bbox.height);
    }
  }

  private markFinding(index: number, time: Maybe, verb: "begins" | "ends"): void {
    if (time === null || time < this.view[0] || time > this.view[1]) return;
    const { ctx: context, bbox } = this.plot;
    const x = this.x(time);
    context.fillStyle = MARK;
    context.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
    if (!this.frame.marksChanges) return;
    const isLeft = x > bbox.left + 100 * devicePixelRatio && (verb === "begins" || x > bbox.width);
    context.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
    context.textBaseline = "top";
    context.textAlign = isLeft ? "right" : "left";
    context.fillStyle = cssColour("ink");
    const top = bbox.top + (2 + 12 * (index % 3)) * devicePixelRatio;
    context.fillText(`finding ${index + 1} ${verb}`, x + (isLeft ? -4 : 5) * devicePixelRatio, top);
  }

  private describe(x: number): string[] | null {
    const share = (x - this.frame.left) / (this.plot.width - this.frame.left - this.frame.right);
    if (share < 0 || share > 1) return null;
    const [times, ...lines] = this.plot.data;
    const length = this.view[1] - this.view[0];
    const time = this.view[0] + share * length;
    const index = bisect(0, times.length, (other) => times[other] <= time) - 1;
    const value = (line: number): string => formatOf(this.track.unit)(lines[line][index] ?? null);
    const heading = `${this.track.title} at ${moment(time, length / 500)}`;
    return [heading, ...this.track.lines.map(({ label }, line) => `${label}: ${value(line)}`)];
  }
}
