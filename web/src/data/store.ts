// What the page knows of the run. It grows as blocks of the file are unpacked, or as the server answers.

import { overlap, sum } from "../numbers";
import { announce } from "../state";
import type { Events } from "./events";
import type { Range, Report } from "./report";
import { covers, type Extent, rangeOf, type Sheet, shares, weighed } from "./sheet";

export interface Needs {
  view: Range;
  selection: Range | null;
  ranks: number[];
}

export abstract class Store {
  /** Closer looks than `whole`, in any order. */
  protected closer: Sheet[] = [];
  protected events: Events[] = [];
  /** What is being loaded, or why it could not be. */
  status = "";
  /** Where single events can be had. Null if that is wherever the recording has them. */
  abstract readonly held: Extent[] | null;

  constructor(
    public report: Report,
    public whole: Sheet,
  ) {}

  /** Starts to get what these call for. */
  abstract need(needs: Needs): void;

  /** Where there is a choice, they are from inside `wanted`. */
  abstract eventsNear(time: number, ranks: number[], wanted: Range): Promise<Events | undefined>;

  /** Coarsest first. */
  get sheets(): Sheet[] {
    return [this.whole, ...[...this.closer].sort((a, b) => b.bin_s - a.bin_s)];
  }

  get extent(): Range {
    const to = Math.max(...this.sheets.map((sheet) => sheet.to_s));
    return [this.whole.from_s, Math.max(to, this.whole.from_s + 1e-6)];
  }

  finestOver(range: Range): Sheet {
    return this.sheets.filter((sheet) => covers(sheet, range)).at(-1) ?? this.whole;
  }

  /** Those that fill most of the view, unless they would be a sliver. Of equals, the latest. */
  eventsIn(view: Range): Events | undefined {
    const share = (events: Events): number => overlap(rangeOf(events), view) / (view[1] - view[0]);
    const best = [...this.events].sort((a, b) => share(a) - share(b)).at(-1);
    return best && share(best) >= SLIVER ? best : undefined;
  }

  /** About how many single calls were kept in a range. */
  keptCalls(range: Range): number {
    const sheet = this.finestOver(range);
    const weights = shares(sheet, sheet.bin_s, range).map((share, bin) => share * sheet.kept[bin]);
    return sum(sheet.ledger.calls.map((calls) => weighed(calls.count, weights)));
  }

  protected say(status: string): void {
    this.status = status;
    announce("status");
  }
}

export const SLIVER = 0.02;
