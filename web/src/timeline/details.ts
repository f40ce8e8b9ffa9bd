// What the pointer is on among the single events, in words.

import { type Events, type Kind, type Lane, rowsIn } from "../data/events";
import { bytes, count, moment, seconds } from "../units";
import type { Arrow } from "./lanes";

export const NEAR_PIXELS = 3;

/** The event under a moment, or the nearest within `slack`. */
export function eventAt(events: Events, lane: Lane, time: number, slack: number): number | undefined {
  const times = events.times[lane.kind];
  const [first, end] = rowsIn(times, lane, [time - slack, time + slack]);
  const distance = (row: number): number => Math.max(times.starts[row] - time, time - times.ends[row], 0);
  let best: number | undefined;
  for (let row = first; row < end; row++) {
    if (distance(row) <= slack && (best === undefined || distance(row) < distance(best))) best = row;
  }
  return best;
}

export function arrowAt(arrows: Arrow[], x: number, y: number): Arrow | undefined {
  return arrows.find(({ from: [left, top], to: [right, bottom] }) => {
    const dx = right - left;
    const dy = bottom - top;
    const along = Math.min(Math.max(((x - left) * dx + (y - top) * dy) / (dx * dx + dy * dy || 1), 0), 1);
    return Math.hypot(x - left - along * dx, y - top - along * dy) <= NEAR_PIXELS;
  });
}

export function describeMessage({ messages, times }: Events, row: number): string[] {
  return [
    `Message from rank ${messages.src[row]} to rank ${messages.dst[row]}`,
    `${bytes(messages.bytes[row])}, tag ${messages.tag[row]}`,
    `Sent at ${moment(times.messages.starts[row], 1e-6)}, and received ${seconds(messages.length[row] / 1e9)} later`,
  ];
}

export function describeEvent(events: Events, lane: Lane, row: number): string[] {
  const kind = lane.kind as Kind;
  const { calls, texts } = events;
  const where = [`rank ${lane.rank}`, kind === "regions" ? "" : lane.label].filter(Boolean).join(", ");
  const noun = { calls: "", regions: "Region ", kernels: "Kernel " }[kind];
  const lines: (string | false)[] = [
    `${noun}${texts[events[kind].name[row]]} on ${where}`,
    `From ${moment(events.times[kind].starts[row], 1e-6)}, for ${seconds(events[kind].length[row] / 1e9)}`,
  ];
  if (kind === "calls") {
    const inside = seconds((calls.length[row] - calls.paused[row]) / 1e9);
    const partner = [
      calls.peer[row] >= 0 && `Peer or root: rank ${calls.peer[row]}`,
      calls.tag[row] >= 0 && `tag ${calls.tag[row]}`,
    ];
    lines.push(
      calls.count[row] === 0 && "It had not returned when the rank last wrote.",
      calls.count[row] > 1 && `${count(calls.count[row])} polls that found nothing, with ${inside} inside MPI`,
      calls.failed[row] > 0 && "It failed.",
      calls.late[row] >= 0 && `Waited ${seconds(calls.waited[row] / 1e9)} for rank ${calls.late[row]}`,
      partner.filter(Boolean).join(", "),
      calls.sent[row] > 0 && `Sent ${bytes(calls.sent[row])}`,
      calls.received[row] > 0 && `Received ${bytes(calls.received[row])}`,
      calls.place[row] >= 0 && `At ${texts[calls.place[row]]}`,
    );
  }
  return lines.filter((line): line is string => Boolean(line));
}
