// What the user has chosen. It is kept in the URL's fragment, so that a link or a reload shows the same.

import type { Range } from "./data/report";
import { parseRanges, ranges } from "./units";

const FLAMES = ["plain", "time", "rank"] as const;
const THEMES = ["auto", "light", "dark"] as const;
const MEASURES = ["bytes", "messages"] as const;
const MOST_RANKS = 1 << 20;
const WRITE_AFTER_MS = 200;

export interface State {
  /** Null for the whole run, however it grows. */
  view: Range | null;
  selection: Range | null;
  ranks: number[];
  layer: string;
  flame: (typeof FLAMES)[number];
  matrix: (typeof MEASURES)[number];
  theme: (typeof THEMES)[number];
}

/** What a part of the page can depend on. Every part depends on the report. */
export type Topic = keyof State | "report" | "sheets" | "events" | "status" | "size";

function parse(fragment: string): State {
  const fields = new URLSearchParams(fragment.slice(1));
  const range = (name: string): Range | null => {
    const [from, to] = (fields.get(name) ?? "").split(",").map(Number);
    return Number.isFinite(from) && Number.isFinite(to) && from < to ? [from, to] : null;
  };
  const oneOf = <Choice extends string>(name: string, known: readonly Choice[]): Choice =>
    known.find((choice) => choice === fields.get(name)) ?? known[0];
  return {
    view: range("view"),
    selection: range("selection"),
    ranks: parseRanges(fields.get("ranks") ?? "", MOST_RANKS) ?? [],
    layer: fields.get("layer")?.match(/^\w+$/)?.[0] ?? "wait",
    flame: oneOf("flame", FLAMES),
    matrix: oneOf("matrix", MEASURES),
    theme: oneOf("theme", THEMES),
  };
}

function fields({ view, selection, ranks, ...words }: State): Record<string, string> {
  const times = (range: Range | null): string => range?.map((time) => Number(time.toFixed(9))).join(",") ?? "";
  return { view: times(view), selection: times(selection), ranks: ranges(ranks).replaceAll(" ", ""), ...words };
}

function write(how: "pushState" | "replaceState"): void {
  // Inside a notebook the page has no URL, and the Back button is the notebook's.
  if (location.protocol === "about:") return;
  const usual = fields(parse(""));
  const chosen = Object.entries(fields(state)).filter(([name, value]) => value !== usual[name]);
  const fragment = chosen.map(([name, value]) => `${name}=${value}`).join("&");
  history[how](null, "", fragment ? `#${fragment}` : location.href.split("#")[0]);
}

export const state: State = parse(location.hash);

const watchers: [Topic[], () => void][] = [];
const changed = new Set<Topic>();
let writing = 0;

/** Calls `update` in the next frame, and in each in which one of the topics has changed. */
export function watch(topics: Topic[], update: () => void): void {
  watchers.push([[...topics, "report"], update]);
  announce("report");
}

export function announce(...topics: Topic[]): void {
  if (!changed.size) {
    requestAnimationFrame(() => {
      const now = new Set(changed);
      changed.clear();
      for (const [own, update] of watchers) if (own.some((topic) => now.has(topic))) update();
    });
  }
  for (const topic of topics) changed.add(topic);
}

export function change(changes: Partial<State>): void {
  Object.assign(state, changes);
  announce(...(Object.keys(changes) as Topic[]));
  clearTimeout(writing);
  writing = setTimeout(() => write("replaceState"), WRITE_AFTER_MS);
}

/** A change that the browser's Back button undoes. */
export function jump(changes: Partial<State>): void {
  write("replaceState");
  change(changes);
  write("pushState");
}

addEventListener("popstate", () => change(parse(location.hash)));
