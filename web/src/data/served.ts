// The data of `perfreport serve`, which is asked for as the view moves and as the job goes on.

import type { PackedEvents, ServerState, Start, Tile } from "../generated/types";
import type { Range } from "../numbers";
import { notify, setState, state } from "../state";
import { type Events, unpack } from "./events";
import { type Needs, Store } from "./store";
import { covers } from "./tile";

interface Task {
  /** It names what is asked for, which is asked only once. */
  name: string;
  run: () => Promise<unknown>;
}

const FOLLOW_MS = 2000;
const SETTLE_MS = 150;
const MAX_TILES = 8;
const MAX_EVENT_BLOCKS = 2;

/** A view gets a closer tile once it shows fewer bins than this, down to a view of this length. */
const MIN_BINS = 100;
const MIN_TILE_S = 0.01;

/** Single calls are asked for when a view has no more than about so many. */
const MAX_CALLS = 150_000;

/** Of a job with more ranks than the first, the server sends the events of only so many as the second. */
const MAX_RANKS_IN_FULL = 128;
const CHOSEN_RANKS = 32;

/** The last seconds of a running job are not yet written by all ranks. */
const UNSETTLED_S = 5;

async function get<Answer>(route: string, query: Record<string, number | string> = {}): Promise<Answer> {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const pairs = Object.entries({ token, ...query }).map(([name, value]) => `${name}=${value}`);
  const response = await fetch(`api/${route}?${pairs.join("&")}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export class Served extends Store {
  readonly storedEvents = null;
  isPaused = false;
  private needs?: Needs;
  private timer = 0;
  private isBusy = false;
  /** Requests that were answered, with less than was asked for or not. */
  private readonly answered = new Set<string>();

  private constructor(private start: Start) {
    super(start.report, start.tile);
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
    this.setStatus("Loading…");
    try {
      const result = await task();
      this.setStatus("");
      return result;
    } catch (error) {
      this.setStatus(`No answer from perfreport serve: ${(error as Error).message}`);
    }
  }

  /** One request at a time, each for the needs as they are then. */
  private async work(): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    for (let next = this.nextTask(); next; next = this.nextTask()) {
      this.answered.add(next.name);
      await this.attempt(next.run);
    }
    this.isBusy = false;
  }

  private nextTask(): Task | undefined {
    if (!this.needs) return undefined;
    const { view, selection, ranks } = this.needs;
    const length = view[1] - view[0];
    const around = this.within([view[0] - length / 2, view[1] + length / 2]);
    const tasks: Task[] = [];
    if (this.lacksEvents(view, ranks) && this.callsToSend(view) <= MAX_CALLS) {
      tasks.push({ name: `events ${view} ${ranks}`, run: () => this.getEvents(around, ranks, view[0] + length / 2) });
    }
    if (length >= MIN_TILE_S && this.finestOver(view).bin_s * MIN_BINS > length) {
      tasks.push({ name: `tile ${view}`, run: () => this.getTile(around) });
    }
    if (selection) tasks.push({ name: `selection ${selection}`, run: () => this.getTile(this.within(selection)) });
    return tasks.find(({ name }) => !this.answered.has(name));
  }

  private lacksEvents(view: Range, ranks: number[]): boolean {
    const events = this.eventsIn(view);
    if (!events || !covers(events, view)) return true;
    return ranks.slice(0, CHOSEN_RANKS).some((rank) => !events.lanes.has(rank));
  }

  private callsToSend(view: Range): number {
    const rankCount = this.report.ranks.length;
    return this.keptCallsIn(view) * (rankCount > MAX_RANKS_IN_FULL ? CHOSEN_RANKS / rankCount : 1);
  }

  private async getTile([from, to]: Range): Promise<void> {
    const tile = await get<Tile>("tile", { from, to });
    if (tile.lives.length !== this.report.ranks.length) return;
    const isNeeded = (old: Tile): boolean => old === this.finestOver(this.needs?.selection ?? this.extent);
    const oldest = this.closeUps.length >= MAX_TILES ? this.closeUps.find((old) => !isNeeded(old)) : undefined;
    if (oldest) this.forget("tile");
    this.closeUps = [...this.closeUps.filter((old) => old !== oldest), tile];
    notify("tiles");
  }

  private async getEvents([from, to]: Range, ranks: number[], near: number): Promise<Events> {
    const chosen = ranks.slice(0, CHOSEN_RANKS).join(",");
    const events = unpack(await get<PackedEvents>("events", { from, to, near, ranks: chosen }));
    this.forget("events");
    this.events = [...this.events, events].slice(-MAX_EVENT_BLOCKS);
    notify("events");
    return events;
  }

  /** All but the latest, since their answers may be gone. */
  private forget(kind: string): void {
    for (const name of [...this.answered].filter((name) => name.startsWith(kind)).slice(0, -1))
      this.answered.delete(name);
  }

  private async follow(): Promise<void> {
    // A job that seems killed may only be silent, and go on.
    while (["running", "killed"].includes(this.report.job.state)) {
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
      // A new report would take away the text that is being copied.
      if (this.isPaused || document.hidden || getSelection()?.isCollapsed === false) continue;
      try {
        await this.catchUp();
        if (this.isUnanswered) this.setStatus("");
      } catch (error) {
        this.setStatus(`No answer from perfreport serve: ${(error as Error).message}`);
      }
    }
  }

  private async catchUp(): Promise<void> {
    const { edition, end_s } = await get<ServerState>("state");
    const before = this.extent[1];
    if (edition !== this.start.edition) {
      this.start = await get<Start>("report");
      const isSameJob = this.start.report.ranks.length === this.report.ranks.length;
      const isSettled = ({ to_s }: { to_s: number }): boolean => isSameJob && to_s < before - UNSETTLED_S;
      this.closeUps = this.closeUps.filter(isSettled);
      this.events = this.events.filter(isSettled);
      this.report = this.start.report;
      this.whole = this.start.tile;
      this.answered.clear();
      notify("report");
    } else if (end_s > before + UNSETTLED_S) {
      this.closeUps = this.closeUps.filter((tile) => tile.to_s < before || tile.to_s <= this.whole.to_s);
      await this.getTile([Math.max(this.whole.from_s, this.whole.to_s - UNSETTLED_S), end_s]);
    }
    const gained = this.extent[1] - before;
    if (state.view && state.view[1] >= before && gained > 0) {
      setState({ view: [state.view[0] + gained, this.extent[1]] });
    }
  }
}
