// Ranks by time, coloured by one layer.

import { begin, canvas, fillCell, fitted, type Pen, picture, write } from "../canvas";
import type { Report } from "../data/report";
import { binRange, binsIn, type Layer, layerOf, type Sheet } from "../data/sheet";
import type { Store } from "../data/store";
import { choices, element } from "../dom";
import { live } from "../live";
import { largest, roundStep } from "../numbers";
import { change, state, watch } from "../state";
import { cssColour, heat, heatLegend, scheme } from "../theme";
import { describeOnHover } from "../tooltip";
import { formats, period, plural } from "../units";
import { byHost, rankLabel, ranksOfInterest, toggleRank } from "./rows";
import { LEFT, type Scale } from "./scale";

const TALLEST = 384;
const THINNEST_ROW = 2;
const TALLEST_ROW = 26;

/** Thinner rows cannot each have a label, so the ranks of interest get a band of their own. */
const LABELLED_ROW = 14;
const BAND_ROW = 16;
const MOST_IN_BAND = 12;
const BAND_GAP = 8;
const HOST_WIDTH = 68;
const ALWAYS_DESCRIBED = ["compute", "wait", "blame", "transfer", "sent", "cpu", "memory"];

/** Each row stands for some of the report's ranks. */
interface Band {
  rows: number[][];
  top: number;
  rowHeight: number;
  pictures: WeakMap<Layer, [look: string, picture: HTMLCanvasElement]>;
}

function bands(report: Report): Band[] {
  const order = byHost(report);
  const group = Math.ceil(order.length / (TALLEST / THINNEST_ROW));
  const rows = Array.from({ length: Math.ceil(order.length / group) }, (_, row) =>
    order.slice(row * group, (row + 1) * group),
  );
  const rowHeight = Math.min(TALLEST_ROW, Math.floor(TALLEST / rows.length));
  const apart = rowHeight < LABELLED_ROW ? ranksOfInterest(report).slice(0, MOST_IN_BAND) : [];
  const ownRows = apart.map((rank) => [report.ranks.findIndex((other) => other.rank === rank)]);
  return [
    { rows: ownRows, top: 0, rowHeight: BAND_ROW, pictures: new WeakMap() },
    { rows, top: apart.length && apart.length * BAND_ROW + BAND_GAP, rowHeight, pictures: new WeakMap() },
  ];
}

/** Of the ranks in a row, the one that stands out, so that a single straggler stays visible. */
function outstanding({ key, values, bins }: Layer, row: number[], bin: number): number {
  const sign = key === "wait" ? -1 : 1;
  const score = (at: number): number => sign * (values[at * bins + bin] ?? -sign * Infinity);
  return row.reduce((best, at) => (score(at) > score(best) ? at : best));
}

function pictureOf(band: Band, layer: Layer, top: number): HTMLCanvasElement {
  const [look, known] = [`${scheme()} ${top}`, band.pictures.get(layer)];
  if (known?.[0] === look) return known[1];
  const palette = Array.from({ length: 256 }, (_, level) => [...heat(level / 255), 255]);
  const pixels = new ImageData(layer.bins, band.rows.length);
  for (const [y, row] of band.rows.entries()) {
    for (let bin = 0; bin < layer.bins; bin++) {
      const value = layer.values[outstanding(layer, row, bin) * layer.bins + bin];
      const colour = value === null ? [150, 150, 150, 255] : palette[Math.round(255 * Math.min(value / top, 1))];
      pixels.data.set(colour, 4 * (y * layer.bins + bin));
    }
  }
  const made = picture(pixels);
  band.pictures.set(layer, [look, made]);
  return made;
}

function drawLabels(pen: Pen, { ranks }: Report, { rows, top, rowHeight }: Band, right: number): void {
  const every = rowHeight >= LABELLED_ROW ? 1 : roundStep(18 / rowHeight);
  const chosen = new Set(state.ranks);
  let [hostRow, freeFrom, hosts] = [0, -Infinity, 0];
  for (const [row, members] of rows.entries()) {
    const [{ rank, host }, y] = [ranks[members[0]], top + row * rowHeight];
    const middle = y + Math.max(rowHeight / 2, 6);
    const ink = every === 1 && chosen.has(rank) ? "ink" : "muted";
    const isLabelled = row % every === 0 && middle + 5 <= top + rows.length * rowHeight;
    if (isLabelled) write(pen, every === 1 ? rankLabel(rank) : `rank ${rank}`, LEFT - 10, middle, "right", ink);
    if (every > 1 && members.some((at) => chosen.has(ranks[at].rank))) {
      write(pen, "◂", right + 2, y + rowHeight / 2 + 1, "left", "ink");
    }
    if (row + 1 < rows.length && ranks[rows[row + 1][0]].host === host) continue;
    const hostTop = top + hostRow * rowHeight;
    fillCell(pen, cssColour(hosts++ % 2 ? "rule" : "muted"), [LEFT - 5, hostTop, LEFT - 2, y + rowHeight]);
    if (hostTop >= freeFrom) {
      write(pen, fitted(pen, host, HOST_WIDTH), 0, hostTop + Math.max(rowHeight / 2, 6), "left", "ink");
      freeFrom = hostTop + LABELLED_ROW;
    }
    hostRow = row + 1;
  }
}

export function heatMap(store: Store, scale: Scale): HTMLElement {
  const node = canvas("Ranks by time");
  let layout: Band[] = [];
  const tops = new WeakMap<Layer, number>();
  const current = (): Layer => layerOf(store.whole, state.layer) ?? store.whole.layers[0];
  const topOf = (layer: Layer): number => {
    tops.set(layer, tops.get(layer) ?? (layer.unit === "share" ? 1 : largest(layer.values) || 1));
    return tops.get(layer) ?? 1;
  };
  /** Coarsest first. */
  const piecesOf = (key: string): [Sheet, Layer][] =>
    store.sheets.flatMap((sheet) =>
      sheet.layers.filter((it) => it.key === key).map((it): [Sheet, Layer] => [sheet, it]),
    );

  const drawBand = (pen: Pen, band: Band): void => {
    const [x, height] = [scale.x, band.rows.length * band.rowHeight];
    fillCell(pen, "#969696", [LEFT, band.top, LEFT + scale.plotWidth, band.top + height]);
    for (const [sheet, layer] of piecesOf(current().key)) {
      const [first, end] = binsIn(sheet, layer.bin_s, scale.view);
      // Bins much thinner than a pixel would show only a few of their values.
      if (
        sheet !== store.whole &&
        sheet.to_s <= store.whole.to_s &&
        end - first > 2 * (x(sheet.to_s) - x(sheet.from_s))
      )
        continue;
      // The bins at the edges may be far wider than the screen.
      const cuts = [...new Set([first, first + 1, end - 1, end])].filter((cut) => cut >= first && cut <= end);
      for (const [at, from] of cuts
        .sort((a, b) => a - b)
        .slice(0, -1)
        .entries()) {
        const left = Math.round(x(binRange(sheet, layer.bin_s, from)[0]));
        const right = Math.round(x(binRange(sheet, layer.bin_s, cuts[at + 1] - 1)[1]));
        const image = pictureOf(band, layer, topOf(current()));
        pen.drawImage(image, from, 0, cuts[at + 1] - from, band.rows.length, left, band.top, right - left, height);
      }
    }
    for (const [row, [at]] of band.rows.entries()) {
      const { ranks } = store.report;
      const isNewHost = row > 0 && ranks[at].host !== ranks[band.rows[row - 1][0]].host;
      const y = band.top + row * band.rowHeight;
      if (band.rowHeight >= LABELLED_ROW ? row > 0 : isNewHost && store.report.hosts.length <= 32) {
        fillCell(pen, cssColour("page"), [LEFT, y, scale.width, y]);
      }
    }
    drawLabels(pen, store.report, band, LEFT + scale.plotWidth);
  };
  watch(["ranks"], () => {
    layout = bands(store.report);
  });
  watch(["ranks", "view", "layer", "sheets", "theme", "size"], () => {
    const { top, rows, rowHeight } = layout[1];
    const pen = begin(node, scale.width, top + rows.length * rowHeight + 1);
    for (const band of layout) if (band.rows.length) drawBand(pen, band);
  });

  const cellAt = (key: string, time: number): [Sheet, Layer, number] | undefined => {
    const piece = piecesOf(key).findLast(([sheet]) => sheet.from_s <= time && time <= sheet.to_s);
    return piece && [...piece, Math.min(piece[1].bins - 1, Math.floor((time - piece[0].from_s) / piece[1].bin_s))];
  };
  const rowAt = (y: number): number[] | undefined =>
    layout.map((band) => band.rows[Math.floor((y - band.top) / band.rowHeight)]).find(Boolean);
  const rankAt = (x: number, y: number): number | undefined => {
    const [row, cell] = [rowAt(y), cellAt(current().key, scale.timeAt(x))];
    return row && (cell && scale.isInside(x) ? outstanding(cell[1], row, cell[2]) : row[0]);
  };
  describeOnHover(node, (x, y) => {
    const [at, time] = [rankAt(x, y), scale.timeAt(x)];
    if (at === undefined) return null;
    const [{ rank, host }, cell] = [store.report.ranks[at], cellAt(current().key, time)];
    const heading = `Rank ${rank} on ${host}`;
    if (!cell || !scale.isInside(x)) return [heading, "Click to choose it."];
    const values = [...new Set([current().key, ...ALWAYS_DESCRIBED])].flatMap((key) => {
      const [, layer, bin] = cellAt(key, time) ?? [];
      return layer ? [`${layer.title}: ${formats[layer.unit](layer.values[at * layer.bins + (bin ?? 0)])}`] : [];
    });
    const sharing = rowAt(y)?.length ?? 1;
    const among = sharing > 1 ? [`It stands out most of the ${sharing} ranks in this row.`] : [];
    return [heading, period(binRange(cell[0], cell[1].bin_s, cell[2])), ...values, ...among];
  });
  node.addEventListener("click", (event) => {
    const at = rankAt(event.offsetX, event.offsetY);
    if (at !== undefined) toggleRank(store.report.ranks[at].rank);
  });

  const head = live("map-head", ["layer", "theme", "ranks"], () => {
    const [layer, [apart, all]] = [current(), layout];
    const options = store.whole.layers.map(({ key, title }): [string, string] => [key, title]);
    const notes = [
      layer.meaning,
      all.rows[0].length > 1 && `Each row shows the one of its ${all.rows[0].length} ranks that stands out most.`,
      apart.rows.length > 0 && `On top: ${plural(apart.rows.length, state.ranks.length ? "chosen rank" : "suspect")}.`,
    ];
    return [
      element(
        "div",
        "legend",
        element("b", "", "Ranks by"),
        choices(options, layer.key, (key) => change({ layer: key })),
      ),
      element(
        "p",
        "legend",
        heatLegend(topOf(layer), formats[layer.unit]),
        element("span", "hint", `${notes.filter(Boolean).join(" ")} Grey means no data.`),
      ),
    ];
  });
  return element("div", "heat-map", head, node);
}
