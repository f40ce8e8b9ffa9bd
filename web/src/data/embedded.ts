// The data of report.html. Each block is unpacked when it is first needed.

import { overlap } from "../numbers";
import { announce } from "../state";
import { type Events, type PackedEvents, unpack } from "./events";
import type { Range, Report } from "./report";
import { covers, type Extent, rangeOf, type Sheet } from "./sheet";
import { type Needs, SLIVER, Store } from "./store";

type Entry = Extent & { kind: "sheet" | "events" };

const textOf = (id: string): string => document.getElementById(id)?.textContent ?? "";

function block<Content>(number: number): Promise<Content> {
  const text = atob(textOf(`block-${number}`));
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export class Embedded extends Store {
  private readonly contents: Entry[] = JSON.parse(textOf("contents"));
  private readonly begun = new Map<Entry, Promise<Events | undefined>>([
    [this.contents[0], Promise.resolve(undefined)],
  ]);
  readonly held = this.contents.filter((entry) => entry.kind === "events");

  static get isPresent(): boolean {
    return textOf("contents") !== "";
  }

  static async open(): Promise<Embedded> {
    return new Embedded(JSON.parse(textOf("report")) as Report, await block<Sheet>(0));
  }

  need({ view, selection }: Needs): void {
    for (const entry of this.contents) {
      const share = overlap(rangeOf(entry), view) / (view[1] - view[0]);
      const holdsSelection = selection !== null && covers(entry, selection);
      if (entry.kind === "sheet" ? share > 0.25 || holdsSelection : share >= SLIVER) this.load(entry);
    }
  }

  async eventsNear(time: number, _: number[], wanted: Range): Promise<Events | undefined> {
    const distance = (entry: Entry): number => Math.max(entry.from_s - time, time - entry.to_s);
    const apt = this.held.filter((it) => distance(it) <= 0 || (wanted[0] <= it.from_s && it.to_s <= wanted[1]));
    const nearest = [...(apt.length ? apt : this.held)].sort((a, b) => distance(a) - distance(b))[0];
    return nearest && this.load(nearest);
  }

  private load(entry: Entry): Promise<Events | undefined> {
    const read = async (): Promise<Events | undefined> => {
      const number = this.contents.indexOf(entry);
      const events = entry.kind === "events" ? unpack(await block<PackedEvents>(number)) : undefined;
      if (events) this.events.push(events);
      else this.closer.push(await block<Sheet>(number));
      announce(events ? "events" : "sheets");
      return events;
    };
    const loading = this.begun.get(entry) ?? read();
    this.begun.set(entry, loading);
    return loading;
  }
}
