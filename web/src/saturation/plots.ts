// The GPUs' metrics over the whole run: bands with their histograms, and maps.

import { type Context, canvas, ellipsised, fillCell, hatching, picture, resetCanvas, write } from "../canvas";
import { type Child, element } from "../dom";
import type { Distribution, Layer, Saturation } from "../generated/types";
import type { Maybe, Range } from "../numbers";
import { COMPUTE, cssColour, heat, heatLegend } from "../theme";
import { ticks } from "../timeline/scale";
import { describeOnHover } from "../tooltip";
import { formatOf, percent, period } from "../units";

const WIDTH = 590;
const TOP = 8;
const AXIS_HEIGHT = 20;
const BAND_HEIGHT = 80;
const HISTOGRAM_WIDTH = 60;
const ROW_HEIGHT = 14;
const MAX_HEIGHT = 256;

/** The part of a canvas that the run's time is laid over. */
class Frame {
  readonly node: HTMLCanvasElement;
  readonly context: Context;
  readonly bottom: number;

  constructor(
    private readonly metric: Distribution | Layer,
    private readonly range: Range,
    readonly left: number,
    readonly right: number,
    height: number,
  ) {
    this.node = canvas(`${metric.title}, over the whole run`);
    this.context = resetCanvas(this.node, WIDTH, TOP + height + AXIS_HEIGHT);
    this.bottom = TOP + height;
  }

  x(time: number): number {
    const [from, to] = this.range;
    return this.left + (this.right - this.left) * Math.min(1, (time - from) / (to - from || 1));
  }

  times(bin: number): Range {
    const [from, to] = this.range;
    const { bin_s } = this.metric;
    return [from + bin * bin_s, Math.min(to, from + (bin + 1) * bin_s)];
  }

  binAt(x: number): number | null {
    const share = (x - this.left) / (this.right - this.left);
    return share < 0 || share >= 1 ? null : Math.floor((share * (this.range[1] - this.range[0])) / this.metric.bin_s);
  }

  finish({ start_up_s, from_s }: Saturation, ...legend: Child[]): HTMLElement {
    const { context, metric, bottom } = this;
    if (start_up_s > 0) fillCell(context, hatching(context), [this.left, TOP, this.x(from_s), bottom]);
    for (const [time, label] of ticks(this.range, this.right - this.left)) {
      write(context, label, this.x(time), bottom + 11, "center");
    }
    const head = element("p", "legend", element("b", "", metric.title), ...legend);
    return element("div", "track", head, this.node);
  }
}

export function bandChart(saturation: Saturation, range: Range, metric: Distribution): HTMLElement {
  const { top, histogram, median, low, high, unit } = metric;
  const frame = new Frame(metric, range, 64, WIDTH - HISTOGRAM_WIDTH - 10, BAND_HEIGHT);
  const { context, left, right, bottom } = frame;
  const format = formatOf(unit);
  const y = (value: Maybe): number => bottom - BAND_HEIGHT * Math.min(1, (value ?? 0) / top);
  for (const level of [0, top / 2, top]) {
    fillCell(context, cssColour("rule"), [left, y(level), right, y(level)]);
    write(context, format(level), left - 6, y(level), "right");
  }
  context.strokeStyle = COMPUTE;
  context.lineWidth = 1.5;
  context.beginPath();
  for (const [bin, value] of median.entries()) {
    if (value === null) continue;
    const [from, to] = frame.times(bin).map((time) => frame.x(time));
    fillCell(context, `${COMPUTE}55`, [from, y(high[bin]), to, y(low[bin])]);
    if ((median[bin - 1] ?? null) === null) context.moveTo(from, y(value));
    for (const x of [from, to]) context.lineTo(x, y(value));
  }
  context.stroke();
  const start = WIDTH - HISTOGRAM_WIDTH;
  const step = top / histogram.length;
  fillCell(context, cssColour("panel"), [start, TOP, WIDTH, bottom]);
  for (const [index, share] of histogram.entries()) {
    if (share > 0)
      fillCell(context, COMPUTE, [start, y((index + 1) * step), start + share * HISTOGRAM_WIDTH, y(index * step) - 1]);
  }
  write(context, "100 %", WIDTH, bottom + 11, "right");
  describeOnHover(frame.node, (x, pointerY) => {
    const bin = frame.binAt(x);
    const index = Math.floor((histogram.length * (bottom - pointerY)) / BAND_HEIGHT);
    if (x >= start && index in histogram) {
      return [`${format(index * step)} to ${format((index + 1) * step)}`, `${percent(histogram[index])} of the time`];
    }
    if (bin === null) return null;
    const spread = `10th to 90th percentile: ${format(low[bin])} to ${format(high[bin])}`;
    return [period(frame.times(bin)), `Median: ${format(median[bin])}`, spread];
  });
  return frame.finish(saturation, `mean ${format(metric.mean)}`, element("span", "hint", metric.meaning));
}

export function gpuHeatMap(saturation: Saturation, range: Range, layer: Layer): HTMLElement {
  const { gpus, gpus_per_row } = saturation;
  const rows = layer.values.length / layer.bins;
  const height = Math.min(MAX_HEIGHT, rows * ROW_HEIGHT);
  const frame = new Frame(layer, range, 110, WIDTH - 16, height);
  const { context, left, right } = frame;
  const pixels = new ImageData(layer.bins, rows);
  for (const [index, value] of layer.values.entries()) {
    pixels.data.set([...(value === null ? [150, 150, 150] : heat(value)), 255], 4 * index);
  }
  context.drawImage(picture(pixels), left, TOP, right - left, height);
  for (let row = 0; row < rows; row += Math.ceil((ROW_HEIGHT * rows) / height)) {
    const label = ellipsised(context, gpus[row * gpus_per_row].label, left - 8);
    write(context, label, left - 6, TOP + ((row + 0.5) * height) / rows, "right");
  }
  describeOnHover(frame.node, (x, y) => {
    const bin = frame.binAt(x);
    const row = Math.floor(((y - TOP) * rows) / height);
    if (bin === null || row < 0 || row >= rows) return null;
    const name = `GPU ${gpus[row * gpus_per_row].label}${gpus_per_row > 1 ? ` and the next ${gpus_per_row - 1}` : ""}`;
    return [name, period(frame.times(bin)), `${layer.title}: ${percent(layer.values[row * layer.bins + bin])}`];
  });
  return frame.finish(saturation, heatLegend(1, percent), element("span", "hint", "Grey means no data."));
}
