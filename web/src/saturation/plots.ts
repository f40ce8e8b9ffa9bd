// The GPUs' metrics over the whole run: bands with their histograms, and maps.

import { begin, canvas, fillCell, fitted, hatching, type Pen, picture, write } from "../canvas";
import type { Maybe, Range } from "../data/report";
import type { Distribution, Saturation } from "../data/saturation";
import type { Layer, Metric } from "../data/sheet";
import { type Child, element } from "../dom";
import { COMPUTE, cssColour, heat, heatLegend } from "../theme";
import { ticks } from "../timeline/scale";
import { describeOnHover } from "../tooltip";
import { formats, percent, period } from "../units";

const WIDTH = 590;
const [TOP, FOOT, BAND_HEIGHT, HISTOGRAM] = [8, 20, 80, 60];
const [ROW, TALLEST] = [14, 256];

/** The part of a canvas that the run's time is laid over. */
class Frame {
  readonly node: HTMLCanvasElement;
  readonly pen: Pen;
  readonly bottom: number;

  constructor(
    private readonly metric: Metric,
    private readonly range: Range,
    readonly left: number,
    readonly right: number,
    height: number,
  ) {
    this.node = canvas(`${metric.title}, over the whole run`);
    this.pen = begin(this.node, WIDTH, TOP + height + FOOT);
    this.bottom = TOP + height;
  }

  x(time: number): number {
    const [from, to] = this.range;
    return this.left + (this.right - this.left) * Math.min(1, (time - from) / (to - from || 1));
  }

  times(bin: number): Range {
    const [[from, to], { bin_s }] = [this.range, this.metric];
    return [from + bin * bin_s, Math.min(to, from + (bin + 1) * bin_s)];
  }

  binAt(x: number): number | null {
    const share = (x - this.left) / (this.right - this.left);
    return share < 0 || share >= 1 ? null : Math.floor((share * (this.range[1] - this.range[0])) / this.metric.bin_s);
  }

  finish({ start_up_s, from_s }: Saturation, ...legend: Child[]): HTMLElement {
    const { pen, metric, bottom } = this;
    if (start_up_s > 0) fillCell(pen, hatching(pen), [this.left, TOP, this.x(from_s), bottom]);
    for (const [time, label] of ticks(this.range, this.right - this.left)) {
      write(pen, label, this.x(time), bottom + 11, "center");
    }
    const head = element("p", "legend", element("b", "", metric.title), ...legend);
    return element("div", "track", head, this.node);
  }
}

export function band(saturation: Saturation, range: Range, metric: Distribution): HTMLElement {
  const { top, histogram, median, low, high, unit } = metric;
  const frame = new Frame(metric, range, 64, WIDTH - HISTOGRAM - 10, BAND_HEIGHT);
  const [{ pen, left, right, bottom }, format] = [frame, formats[unit]];
  const y = (value: Maybe): number => bottom - BAND_HEIGHT * Math.min(1, (value ?? 0) / top);
  for (const level of [0, top / 2, top]) {
    fillCell(pen, cssColour("rule"), [left, y(level), right, y(level)]);
    write(pen, format(level), left - 6, y(level), "right");
  }
  [pen.strokeStyle, pen.lineWidth] = [COMPUTE, 1.5];
  pen.beginPath();
  for (const [bin, value] of median.entries()) {
    if (value === null) continue;
    const [from, to] = frame.times(bin).map((time) => frame.x(time));
    fillCell(pen, `${COMPUTE}55`, [from, y(high[bin]), to, y(low[bin])]);
    if ((median[bin - 1] ?? null) === null) pen.moveTo(from, y(value));
    for (const x of [from, to]) pen.lineTo(x, y(value));
  }
  pen.stroke();
  const [start, step] = [WIDTH - HISTOGRAM, top / histogram.length];
  fillCell(pen, cssColour("panel"), [start, TOP, WIDTH, bottom]);
  for (const [at, share] of histogram.entries()) {
    if (share > 0) fillCell(pen, COMPUTE, [start, y((at + 1) * step), start + share * HISTOGRAM, y(at * step) - 1]);
  }
  write(pen, "100 %", WIDTH, bottom + 11, "right");
  describeOnHover(frame.node, (x, pointerY) => {
    const [bin, at] = [frame.binAt(x), Math.floor((histogram.length * (bottom - pointerY)) / BAND_HEIGHT)];
    if (x >= start && at in histogram) {
      return [`${format(at * step)} to ${format((at + 1) * step)}`, `${percent(histogram[at])} of the time`];
    }
    if (bin === null) return null;
    const spread = `10th to 90th percentile: ${format(low[bin])} to ${format(high[bin])}`;
    return [period(frame.times(bin)), `Median: ${format(median[bin])}`, spread];
  });
  return frame.finish(saturation, `mean ${format(metric.mean)}`, element("span", "hint", metric.meaning));
}

export function map(saturation: Saturation, range: Range, layer: Layer): HTMLElement {
  const [{ gpus, gpus_per_row }, rows] = [saturation, layer.values.length / layer.bins];
  const height = Math.min(TALLEST, rows * ROW);
  const frame = new Frame(layer, range, 110, WIDTH - 16, height);
  const [{ pen, left, right }, pixels] = [frame, new ImageData(layer.bins, rows)];
  for (const [at, value] of layer.values.entries()) {
    pixels.data.set([...(value === null ? [150, 150, 150] : heat(value)), 255], 4 * at);
  }
  pen.drawImage(picture(pixels), left, TOP, right - left, height);
  for (let row = 0; row < rows; row += Math.ceil((ROW * rows) / height)) {
    const label = fitted(pen, gpus[row * gpus_per_row].label, left - 8);
    write(pen, label, left - 6, TOP + ((row + 0.5) * height) / rows, "right");
  }
  describeOnHover(frame.node, (x, y) => {
    const [bin, row] = [frame.binAt(x), Math.floor(((y - TOP) * rows) / height)];
    if (bin === null || row < 0 || row >= rows) return null;
    const name = `GPU ${gpus[row * gpus_per_row].label}${gpus_per_row > 1 ? ` and the next ${gpus_per_row - 1}` : ""}`;
    return [name, period(frame.times(bin)), `${layer.title}: ${percent(layer.values[row * layer.bins + bin])}`];
  });
  return frame.finish(saturation, heatLegend(1, percent), element("span", "hint", "Grey means no data."));
}
