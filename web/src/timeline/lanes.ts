// Paints lanes of single events, and the arrows of messages between them.

import { fillCell, fitted, hatching, type Pen, picture } from "../canvas";
import { type Events, type Kind, type Lane, rowsIn } from "../data/events";
import type { Range } from "../data/report";
import { cssColour, KERNEL, REGION, rgbOf, TRANSFER, WAIT } from "../theme";
import { LEFT, type Scale } from "./scale";

export const LANE = 20;
const PADDING = 2;

/** With fewer events than this in each pixel, each is made visible. */
const SPARSE = 0.25;
const MOST_ARROWS = 1200;

const COLOURS = { calls: rgbOf(TRANSFER), regions: rgbOf(REGION), kernels: rgbOf(KERNEL) };
const WAITING = rgbOf(WAIT);
const scratch = document.createElement("canvas");

export interface Arrow {
  message: number;
  from: [x: number, y: number];
  to: [x: number, y: number];
}

/** Adds the share of each pixel that lies between two places. */
function cover(pixels: Float32Array, from: number, to: number, density: number): void {
  const [left, right] = [Math.max(from, 0), Math.min(to, pixels.length)];
  for (let pixel = Math.floor(left); pixel < right; pixel++) {
    pixels[pixel] += density * (Math.min(right, pixel + 1) - Math.max(left, pixel));
  }
}

/** One row of pixels, each as strong as the share of its time that events fill. So any number of them can be shown. */
function shade(events: Events, lane: Lane, [from, to]: Range, row: Uint8ClampedArray): void {
  const [kind, width] = [lane.kind as Kind, row.length / 4];
  const [times, { waited, paused, length }] = [events.times[kind], events.calls];
  const [[first, end], perSecond] = [rowsIn(times, lane, [from, to]), width / (to - from)];
  const [all, waiting] = [new Float32Array(width), new Float32Array(width)];
  const least = end - first < SPARSE * width ? 1.5 : 0;
  for (let at = first; at < end; at++) {
    const [left, right] = [(times.starts[at] - from) * perSecond, (times.ends[at] - from) * perSecond];
    // A run of polls is pale where it was mostly outside MPI.
    const density = kind === "calls" && paused[at] > 0 ? Math.max(1 - paused[at] / length[at], least / 5) : 1;
    const width = Math.max(right - left, least);
    cover(all, left, left + width, density);
    if (kind === "calls" && waited[at] > 0) cover(waiting, left, left + (width * waited[at]) / length[at], density);
  }
  for (let pixel = 0; pixel < width; pixel++) {
    if (all[pixel] === 0) continue;
    const mix = waiting[pixel] / all[pixel];
    for (let channel = 0; channel < 3; channel++) {
      row[4 * pixel + channel] = COLOURS[kind][channel] * (1 - mix) + WAITING[channel] * mix;
    }
    row[4 * pixel + 3] = 255 * all[pixel];
  }
}

function label(pen: Pen, events: Events, lane: Lane, scale: Scale, y: number): void {
  const [kind, x] = [lane.kind as Kind, scale.x];
  const { starts, ends } = events.times[kind];
  const [first, end] = rowsIn(events.times[kind], lane, scale.view);
  const shortest_s = (8 * (scale.view[1] - scale.view[0])) / scale.plotWidth;
  pen.textAlign = "left";
  for (let at = first; at < end; at++) {
    if (ends[at] - starts[at] < shortest_s) continue;
    const [left, right] = [x(starts[at]), x(ends[at])];
    if (right < LEFT + scale.plotWidth) fillCell(pen, cssColour("page"), [right - 1, y, right, y + LANE]);
    if (right - left < 36) continue;
    const isOpen = kind === "calls" && events.calls.count[at] === 0;
    const name = events.texts[events[kind].name[at]] + (isOpen ? ", which has not returned" : "");
    const isPale = kind === "calls" && 2 * events.calls.paused[at] > events.calls.length[at];
    pen.fillStyle = isPale ? cssColour("ink") : "#000";
    pen.fillText(fitted(pen, name, right - left - 8), left + 4, y + LANE / 2 + 1);
  }
}

/** `top` is where the first lane begins. */
export function paintLanes(pen: Pen, events: Events, lanes: Lane[], scale: Scale, top: number): void {
  const [width, x, stripes] = [Math.round(scale.plotWidth * devicePixelRatio), scale.x, hatching(pen)];
  const pixels = new ImageData(width, lanes.length);
  for (const [at, lane] of lanes.entries()) {
    shade(events, lane, scale.view, pixels.data.subarray(4 * at * width, 4 * (at + 1) * width));
  }
  const image = picture(pixels, scratch);
  for (const [at, lane] of lanes.entries()) {
    const [y, gaps] = [top + at * LANE, lane.kind !== "kernels" ? events.gapLanes.get(lane.rank) : undefined];
    const [first, end] = gaps ? rowsIn(events.times.gaps, gaps, scale.view) : [0, 0];
    for (let gap = first; gap < end; gap++) {
      const [left, right] = [x(events.times.gaps.starts[gap]), x(events.times.gaps.ends[gap])];
      if (right - left >= 1) fillCell(pen, stripes, [left, y + PADDING, right, y + LANE - PADDING]);
    }
    pen.drawImage(image, 0, at, width, 1, LEFT, y + PADDING, scale.plotWidth, LANE - 2 * PADDING);
    label(pen, events, lane, scale, y);
  }
}

/** Null if there are too many to tell apart. `middles` has the height of each rank's first lane. */
export function arrows(events: Events, scale: Scale, middles: Map<number, number>, height: number): Arrow[] | null {
  const [{ src, dst }, times, [from, to]] = [events.messages, events.times.messages, scale.view];
  const [first, end] = rowsIn(times, { first: 0, end: src.length }, [from, to]);
  const found: Arrow[] = [];
  const isShown = (y: number): boolean => y >= 0 && y <= height;
  for (let message = first; message < end; message++) {
    const [sent, received] = [times.starts[message], times.ends[message]];
    const [top, bottom] = [middles.get(src[message]), middles.get(dst[message])];
    if (received < from || top === undefined || bottom === undefined || !(isShown(top) || isShown(bottom))) continue;
    // An end that is out of view is moved along the arrow, to the edge.
    const point = (time: number): [number, number] => [
      LEFT + (scale.plotWidth * (time - from)) / (to - from),
      top + (bottom - top) * (received > sent ? (time - sent) / (received - sent) : 0),
    ];
    const head = received > to ? point(to) : ([point(received)[0], bottom] as [number, number]);
    if (found.push({ message, from: point(Math.max(sent, from)), to: head }) > MOST_ARROWS) return null;
  }
  return found;
}

export function paintArrows(pen: Pen, shown: Arrow[], emphasis: number): void {
  const [lines, heads] = [new Path2D(), new Path2D()];
  for (const { from, to } of shown) {
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    lines.moveTo(...from);
    lines.lineTo(...to);
    heads.moveTo(...to);
    for (const side of [-0.4, 0.4])
      heads.lineTo(to[0] - 7 * Math.cos(angle + side), to[1] - 7 * Math.sin(angle + side));
  }
  pen.save();
  [pen.strokeStyle, pen.fillStyle, pen.globalAlpha] = [cssColour("ink"), cssColour("ink"), emphasis];
  pen.stroke(lines);
  pen.fill(heads);
  pen.restore();
}
