// The data of `perfreport serve`, which is asked for as the view moves and as the job goes on.

import { announce, change, state } from "../state";
import { type Events, type PackedEvents, unpack } from "./events";
import type { Range, Report } from "./report";
import { covers, type Sheet } from "./sheet";
import { type Needs, Store } from "./store";

interface Start {
  edition: number;
  report: Report;
  sheet: Sheet;
}

const FOLLOW_MS = 2000;
const SETTLE_MS = 150;
const MOST_SHEETS = 8;
const MOST_EVENT_BLOCKS = 2;

/** A view gets a closer sheet once it shows fewer bins than this, down to a view of this length. */
const FEWEST_BINS = 100;
const SHORTEST_SHEET_S = 0.01;

/** Single calls are asked for when a view has no more than about so many. */
const MOST_CALLS = 150_000;
const CHOSEN_RANKS = 32;

/** The last seconds of a running job are not yet written by all ranks. */
const RAGGED_S = 5;

async function get<Answer>(route: string, query: Record<string, number | string> = {}): Promise<Answer> {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const pairs = Object.entries({ token, ...query }).map(([name, value]) => `${name}=${value}`);
  const response = await fetch(`api/${route}?${pairs.join("&")}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export class Served extends Store {
  readonly held = null;
  isPaused = false;
  private needs?: Needs;
  private timer = 0;
  private isBusy = false;
  /** Requests that were answered, with less than was asked for or not. */
  private readonly asked = new Set<string>();

  private constructor(private start: Start) {
    super(start.report, start.sheet);
    this.follow();
  }

  static async open(): Promise<Served> {
    return new Served(await get<Start>("report"));
  }

  get isUnanswered(): boolean {
    return this.status.startsWith("No answer");
  }

  need(needs: Needs): void {
    this.needs = needs;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.work(), SETTLE_MS);
  }

  async eventsNear(time: number, ranks: number[]): Promise<Events | undefined> {
    const near = async ([from, to]: Range): Promise<Events | undefined> => {
      const events = await this.attempt(() => this.getEvents([from, to], ranks, time));
      return events?.calls.start.length ? events : undefined;
    };
    // Only a short range is merged with every call that the recording has.
    return (await near(this.within([time - 15, time + 15]))) ?? near(this.extent);
  }

  private within([from, to]: Range): Range {
    return [Math.max(from, this.extent[0]), Math.min(to, this.extent[1])];
  }

  private async attempt<Result>(task: () => Promise<Result>): Promise<Result | undefined> {
    this.say("Loading…");
    try {
      const result = await task();
      this.say("");
      return result;
    } catch (error) {
      this.say(`No answer from perfreport serve: ${(error as Error).message}`);
    }
  }

  /** One request at a time, each for the needs as they are then. */
  private async work(): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    for (let next = this.nextTask(); next; next = this.nextTask()) {
      this.asked.add(next[0]);
      await this.attempt(next[1]);
    }
    this.isBusy = false;
  }

  private nextTask(): [name: string, task: () => Promise<unknown>] | undefined {
    if (!this.needs) return undefined;
    const { view, selection, ranks } = this.needs;
    const length = view[1] - view[0];
    const around = this.within([view[0] - length / 2, view[1] + length / 2]);
    const tasks: [string, () => Promise<unknown>][] = [];
    const events = this.eventsIn(view);
    const hasRanks = ranks.slice(0, CHOSEN_RANKS).every((rank) => events?.lanes.has(rank));
    const share = Math.min(1, (this.report.ranks.length > 128 ? CHOSEN_RANKS : Infinity) / this.report.ranks.length);
    if (!(events && covers(events, view) && hasRanks) && this.keptCalls(view) * share <= MOST_CALLS) {
      tasks.push([`events ${view} ${ranks}`, () => this.getEvents(around, ranks, view[0] + length / 2)]);
    }
    const sheet = this.finestOver(view);
    if (length >= SHORTEST_SHEET_S && sheet.bin_s * FEWEST_BINS > length) {
      tasks.push([`sheet ${view}`, () => this.getSheet(around)]);
    }
    if (selection) tasks.push([`selection ${selection}`, () => this.getSheet(this.within(selection))]);
    return tasks.find(([name]) => !this.asked.has(name));
  }

  private async getSheet([from, to]: Range): Promise<void> {
    const sheet = await get<Sheet>("sheet", { from, to });
    if (sheet.lives.length !== this.report.ranks.length) return;
    const isNeeded = (old: Sheet): boolean => old === this.finestOver(this.needs?.selection ?? this.extent);
    const oldest = this.closer.length >= MOST_SHEETS ? this.closer.find((old) => !isNeeded(old)) : undefined;
    if (oldest) this.forget("sheet");
    this.closer = [...this.closer.filter((old) => old !== oldest), sheet];
    announce("sheets");
  }

  private async getEvents([from, to]: Range, ranks: number[], near: number): Promise<Events> {
    const chosen = ranks.slice(0, CHOSEN_RANKS).join(",");
    const events = unpack(await get<PackedEvents>("events", { from, to, near, ranks: chosen }));
    this.forget("events");
    this.events = [...this.events, events].slice(-MOST_EVENT_BLOCKS);
    announce("events");
    return events;
  }

  /** All but the latest, since their answers may be gone. */
  private forget(kind: string): void {
    for (const name of [...this.asked].filter((name) => name.startsWith(kind)).slice(0, -1)) this.asked.delete(name);
  }

  private async follow(): Promise<void> {
    // A job that seems killed may only be silent, and go on.
    while (["running", "killed"].includes(this.report.job.state)) {
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
      // A new report would take away the text that is being copied.
      if (this.isPaused || document.hidden || getSelection()?.isCollapsed === false) continue;
      try {
        await this.catchUp();
        if (this.isUnanswered) this.say("");
      } catch (error) {
        this.say(`No answer from perfreport serve: ${(error as Error).message}`);
      }
    }
  }

  private async catchUp(): Promise<void> {
    const { edition, end_s } = await get<{ edition: number; end_s: number }>("state");
    const before = this.extent[1];
    if (edition !== this.start.edition) {
      this.start = await get<Start>("report");
      const isSameJob = this.start.report.ranks.length === this.report.ranks.length;
      const isSettled = ({ to_s }: { to_s: number }): boolean => isSameJob && to_s < before - RAGGED_S;
      [this.closer, this.events] = [this.closer.filter(isSettled), this.events.filter(isSettled)];
      [this.report, this.whole] = [this.start.report, this.start.sheet];
      this.asked.clear();
      announce("report");
    } else if (end_s > before + RAGGED_S) {
      this.closer = this.closer.filter((sheet) => sheet.to_s < before || sheet.to_s <= this.whole.to_s);
      await this.getSheet([Math.max(this.whole.from_s, this.whole.to_s - RAGGED_S), end_s]);
    }
    const gained = this.extent[1] - before;
    if (state.view && state.view[1] >= before && gained > 0) {
      change({ view: [state.view[0] + gained, this.extent[1]] });
    }
  }
}
