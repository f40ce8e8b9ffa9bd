// Flame graphs of the sampled Python stacks: one, or two to compare.

import type { Range } from "../data/report";
import { type Frame, type Sheet, shares } from "../data/sheet";
import type { Store } from "../data/store";
import { button, type Child, choices, element, key, refill, section } from "../dom";
import { largest } from "../numbers";
import { change, type State, state } from "../state";
import { KERNEL, MARK, TRANSFER } from "../theme";
import { ranksOfInterest } from "../timeline/rows";
import { selected } from "../timeline/scale";
import { describeOnHover } from "../tooltip";
import { percent, period, ranges } from "../units";

/** A box under the first share is not drawn. What one under the second calls shows only once it is zoomed into. */
const THINNEST = 0.002;
const THINNEST_CALLER = 0.025;
const ROW = 20;

/** A difference of this share gets the full colour. Under the next it is not worth a word. */
const STRONG = 0.25;
const NOTABLE = 0.03;

const KINDS = { own: `${MARK}99`, library: "#8885", mpi: `${TRANSFER}99` };
const MODES: [State["flame"], string][] = [
  ["plain", "Where the time goes"],
  ["time", "Before and after"],
  ["rank", "Chosen ranks and the rest"],
];

interface Node extends Omit<Frame, "caller"> {
  /** Of each side's time. */
  shares: number[];
  children: Map<string, Node>;
}

interface Side {
  title: string;
  range: Range;
  has: (rank: number) => boolean;
}

/** The frames that were zoomed into, from the outermost. It outlasts the graphs, which are made anew. */
let path: string[] = [];

const blank = (frame: Omit<Frame, "caller">): Node => ({ ...frame, shares: [0, 0], children: new Map() });
const nameOf = ({ label, file }: Omit<Frame, "caller">): string => `${label}\n${file}`;

function grow(root: Node, side: number, sheet: Sheet, { range, has }: Side): void {
  if (!sheet.stacks) return;
  const [{ frames, samples }, weights] = [sheet.stacks, shares(sheet, sheet.bin_s, range)];
  const times = new Float64Array(frames.length);
  let all = 0;
  for (const [at, frame] of samples.frame.entries()) {
    const time = has(samples.rank[at]) ? samples.us[at] * weights[samples.bin[at]] : 0;
    [times[frame], all] = [times[frame] + time, all + time];
  }
  for (let at = frames.length - 1; at >= 0; at--) if (frames[at].caller >= 0) times[frames[at].caller] += times[at];
  const nodes: Node[] = [];
  for (const [at, frame] of frames.entries()) {
    if (times[at] === 0) continue;
    const { children } = nodes[frame.caller] ?? root;
    nodes[at] = children.get(nameOf(frame)) ?? blank(frame);
    nodes[at].shares[side] = times[at] / all;
    children.set(nameOf(frame), nodes[at]);
  }
  root.shares[side] = all > 0 ? 1 : 0;
}

function sides(store: Store): Side[] {
  const [{ report }, [first, last], range] = [store, store.extent, selected(store)];
  const chosen = new Set(
    state.flame === "rank" ? ranksOfInterest(report).slice(0, state.ranks.length || 1) : state.ranks,
  );
  if (state.flame === "rank" && !chosen.size) chosen.add(report.ranks[0].rank);
  const who = chosen.size ? `${chosen.size > 1 ? "Ranks" : "Rank"} ${ranges([...chosen])}` : "All ranks";
  const side = (title: string, range: Range, has = (rank: number) => !chosen.size || chosen.has(rank)): Side => ({
    title: `${title}, ${period(range)}`,
    range,
    has,
  });
  const during = range ?? store.extent;
  if (state.flame === "plain") return [side(who, during)];
  if (state.flame === "rank") return [side("The other ranks", during, (rank) => !chosen.has(rank)), side(who, during)];
  const onset = report.findings.map((finding) => finding.onset_s).find((time) => time !== null && time > first);
  const split =
    range && range[0] > first ? range[0] : range && range[1] < last ? range[1] : (onset ?? (first + last) / 2);
  const end = range && range[0] > first ? range[1] : last;
  return [side(`Before: ${who.toLowerCase()}`, [first, split]), side(`After: ${who.toLowerCase()}`, [split, end])];
}

function colourOf(node: Node, compares: boolean): string {
  if (!compares) return KINDS[node.kind];
  const gain = node.shares[1] - node.shares[0];
  const strength = Math.round(70 * Math.min(Math.abs(gain) / STRONG, 1));
  return `color-mix(in srgb, ${gain > 0 ? MARK : KERNEL} ${strength}%, #8883)`;
}

function graph(top: Node, side: number, titles: string[], zoom: (path: string[]) => void): HTMLElement {
  const holder = element("div", "flame");
  let deepest = 0;
  const place = (node: Node, left: number, below: string[]): void => {
    const width = node.shares[side] / top.shares[side];
    if (!(width >= THINNEST)) return;
    const box = button(node.label, () => zoom([...path, ...below]));
    box.tabIndex = width < THINNEST_CALLER ? -1 : 0;
    Object.assign(box.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${below.length * ROW}px`,
      background: colourOf(node, titles.length > 1),
    });
    const lines = titles.map((title, at) => `${percent(node.shares[at])} of the time (${title})`);
    describeOnHover(box, () => [node.label, ...(node.file ? [node.file] : []), ...lines]);
    holder.append(box);
    deepest = Math.max(deepest, below.length);
    if (width < THINNEST_CALLER) return;
    let next = left;
    for (const name of [...node.children.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
      const child = node.children.get(name) as Node;
      place(child, next, [...below, name]);
      next += child.shares[side] / top.shares[side];
    }
  };
  place(top, 0, []);
  holder.style.height = `${(deepest + 1) * ROW}px`;
  return top.shares[side] > 0 ? holder : element("p", "hint", "No samples fall here.");
}

/** The program's deepest line that has most of the largest gain, short of a helper that other lines call too. */
function largestGain(root: Node): string {
  const gain = (node: Node): number => node.shares[1] - node.shares[0];
  const all: Node[] = [root];
  for (const node of all) all.push(...node.children.values());
  const most = largest(all.map(gain));
  const leaders = all.filter((node) => gain(node) >= 0.8 * most);
  const isHelper = (node: Node): boolean =>
    all.some((other) => other !== node && other.shares[0] > 0 && nameOf(other) === nameOf(node));
  const best = leaders.findLast((node) => node.kind === "own" && !isHelper(node)) ?? leaders[leaders.length - 1];
  if (most < NOTABLE) return "The two hardly differ.";
  return `The largest gain is in ${best.label}: from ${percent(best.shares[0])} of the time to ${percent(best.shares[1])}.`;
}

export function flameSection(store: Store): HTMLElement {
  const title = "Python stacks";
  if (!store.whole.stacks)
    return section(title, "No Python stacks were sampled. For other languages, see the call sites.");
  const [root, compared] = [blank({ label: "all", file: null, kind: "library" }), sides(store)];
  for (const [at, side] of compared.entries()) grow(root, at, store.finestOver(side.range), side);
  const [body, titles, compares] = [element("div", ""), compared.map((side) => side.title), compared.length > 1];
  const zoom = (to: string[]): void => {
    const top = to.reduce<Node | undefined>((node, name) => node?.children.get(name), root);
    path = top ? to : [];
    const graphs = titles.flatMap((own, at): Child[] => [element("h3", "", own), graph(top ?? root, at, titles, zoom)]);
    refill(body, [path.length > 0 && button("Show all frames", () => zoom([])), ...graphs]);
  };
  zoom(path);
  const keys = compares
    ? [key(MARK, "more in the second"), key(KERNEL, "less in the second")]
    : [key(KINDS.own, "the program's own lines"), key(KINDS.library, "libraries"), key(KINDS.mpi, "in MPI")];
  return section(
    title,
    "A box is as wide as its share of the main threads' sampled time, and stands above what it calls. Click one to zoom in.",
    element(
      "div",
      "legend",
      choices(MODES, state.flame, (flame) => change({ flame })),
      ...keys,
    ),
    compares && root.shares.every(Boolean) && element("p", "gain", largestGain(root)),
    body,
  );
}
