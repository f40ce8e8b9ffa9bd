// The time axis that all of the timeline shares.

import type { Store } from "../data/store";
import { clamp, type Range, roundStep } from "../numbers";
import { setState, state } from "../state";
import { moment } from "../units";

export const LEFT = 136;
export const RIGHT = 24;

/** Calls are timed to 32 ns. */
const MIN_VIEW_S = 1e-6;
const CLOCK_STEPS = [30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

export function ticks([from, to]: Range, width: number): [time: number, label: string][] {
  const room = 40 + 7 * moment(to, (to - from) / 10).length;
  const minStep = ((to - from) * room) / Math.max(width, room);
  const step = (minStep > 20 && CLOCK_STEPS.find((candidate) => candidate >= minStep)) || roundStep(minStep);
  const first = Math.ceil(from / step);
  const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
  return times.map((time) => [time, moment(time, step)]);
}

/** The selection, as far as it lies in the run. */
export function selected(store: Store): Range | null {
  const [from, to] = (state.selection ?? [0, 0]).map((time) => clamp(time, ...store.extent));
  return from < to ? [from, to] : null;
}

export class Scale {
  /** Of the whole timeline, with its margins. */
  width = LEFT + RIGHT + 100;

  constructor(private readonly store: Store) {}

  get view(): Range {
    return this.fit(state.view ?? this.store.extent);
  }

  get plotWidth(): number {
    return this.width - LEFT - RIGHT;
  }

  /** From a time to a place, no further out than the edge. It holds until the view or the width changes. */
  get x(): (time: number) => number {
    const [from, to] = this.view;
    const width = this.plotWidth;
    return (time) => LEFT + width * clamp((time - from) / (to - from), 0, 1);
  }

  timeAt(x: number): number {
    const [from, to] = this.view;
    return from + clamp((x - LEFT) / this.plotWidth, 0, 1) * (to - from);
  }

  isInside(x: number): boolean {
    return x >= LEFT && x <= this.width - RIGHT;
  }

  show(range: Range): void {
    setState({ view: this.asView(range) });
  }

  asView(range: Range): Range | null {
    const view = this.fit(range);
    const [first, last] = this.store.extent;
    return view[1] - view[0] >= (last - first) * (1 - 1e-9) ? null : view;
  }

  /** The moment `about` stays in its place. */
  zoom(factor: number, about = (this.view[0] + this.view[1]) / 2): void {
    const [from, to] = this.view;
    const allowed = Math.max(factor, MIN_VIEW_S / (to - from));
    this.show([about - (about - from) * allowed, about + (to - about) * allowed]);
  }

  /** By a share of the view. */
  pan(share: number): void {
    const [from, to] = this.view;
    this.show([from + share * (to - from), to + share * (to - from)]);
  }

  private fit([from, to]: Range): Range {
    const [first, last] = this.store.extent;
    const length = clamp(to - from, MIN_VIEW_S, last - first);
    return from + length >= last ? [last - length, last] : [Math.max(from, first), Math.max(from, first) + length];
  }
}
