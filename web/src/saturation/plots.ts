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
const HISTOGRAM_LEFT = WIDTH - HISTOGRAM_WIDTH;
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

const yOf = ({ top }: Distribution, value: Maybe): number => TOP + BAND_HEIGHT * (1 - Math.min(1, (value ?? 0) / top));

function drawValueAxis({ context, left, right }: Frame, metric: Distribution): void {
  for (const level of [0, metric.top / 2, metric.top]) {
    const y = yOf(metric, level);
    fillCell(context, cssColour("rule"), [left, y, right, y]);
    write(context, formatOf(metric.unit)(level), left - 6, y, "right");
  }
}

function drawBand(frame: Frame, metric: Distribution): void {
  const { context } = frame;
  const { median, low, high } = metric;
  context.strokeStyle = COMPUTE;
  context.lineWidth = 1.5;
  context.beginPath();
  for (const [bin, value] of median.entries()) {
    if (value === null) continue;
    const [left, right] = frame.times(bin).map((time) => frame.x(time));
    fillCell(context, `${COMPUTE}55`, [left, yOf(metric, high[bin]), right, yOf(metric, low[bin])]);
    const y = yOf(metric, value);
    const followsGap = (median[bin - 1] ?? null) === null;
    if (followsGap) context.moveTo(left, y);
    context.lineTo(left, y);
    context.lineTo(right, y);
  }
  context.stroke();
}

/** The values that a class of the histogram holds. */
function classRange({ top, histogram }: Distribution, index: number): Range {
  const step = top / histogram.length;
  return [index * step, (index + 1) * step];
}

function drawHistogram({ context, bottom }: Frame, metric: Distribution): void {
  fillCell(context, cssColour("panel"), [HISTOGRAM_LEFT, TOP, WIDTH, bottom]);
  for (const [index, fraction] of metric.histogram.entries()) {
    if (fraction === 0) continue;
    const [low, high] = classRange(metric, index);
    const right = HISTOGRAM_LEFT + fraction * HISTOGRAM_WIDTH;
    fillCell(context, COMPUTE, [HISTOGRAM_LEFT, yOf(metric, high), right, yOf(metric, low) - 1]);
  }
  write(context, "100 %", WIDTH, bottom + 11, "right");
}

function describeBand(frame: Frame, metric: Distribution, x: number, y: number): string[] | null {
  const { histogram, median, low, high } = metric;
  const format = formatOf(metric.unit);
  const index = Math.floor((histogram.length * (frame.bottom - y)) / BAND_HEIGHT);
  if (x >= HISTOGRAM_LEFT && index in histogram) {
    return [classRange(metric, index).map(format).join(" to "), `${percent(histogram[index])} of the time`];
  }
  const bin = frame.binAt(x);
  if (bin === null) return null;
  const spread = `10th to 90th percentile: ${format(low[bin])} to ${format(high[bin])}`;
  return [period(frame.times(bin)), `Median: ${format(median[bin])}`, spread];
}

export function bandChart(saturation: Saturation, range: Range, metric: Distribution): HTMLElement {
  const frame = new Frame(metric, range, 64, HISTOGRAM_LEFT - 10, BAND_HEIGHT);
  drawValueAxis(frame, metric);
  drawBand(frame, metric);
  drawHistogram(frame, metric);
  describeOnHover(frame.node, (x, y) => describeBand(frame, metric, x, y));
  const mean = `mean ${formatOf(metric.unit)(metric.mean)}`;
  return frame.finish(saturation, mean, element("span", "hint", metric.meaning));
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
