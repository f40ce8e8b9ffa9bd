// The communication matrix, and its busiest pairs.

import { canvas, fillCell, resetCanvas, write } from "../canvas";
import { element, section, toggleGroup } from "../dom";
import { COLUMNS } from "../generated/declarations";
import type { Pair, Table } from "../generated/types";
import { maxOf, roundStep } from "../numbers";
import { type State, setState, state } from "../state";
import { fillTable, showTable } from "../table";
import { cssColour, heatColour, heatLegend } from "../theme";
import { describeOnHover } from "../tooltip";
import { bytes, count } from "../units";
import type { Matrix } from "./totals";

const TITLE = "Communication matrix";
const MARGIN = 48;
const MAX_SIDE = 400;
const MAX_CELL_SIDE = 48;
const MAX_PAIRS = 20;
const FORMATS = { bytes, messages: count };
const MEASURES: [State["matrix"], string][] = [
  ["bytes", "Bytes"],
  ["messages", "Messages"],
];

/** The ranks that a row or a column stands for. */
function ranksOf({ group }: Matrix, rankCount: number, index: number): string {
  return group > 1 ? `${index * group}-${Math.min((index + 1) * group, rankCount) - 1}` : String(index);
}

function drawMatrix(matrix: Matrix, rankCount: number, maxValue: number): HTMLElement {
  const { group, size, cells } = matrix;
  const step = Math.min(MAX_CELL_SIDE, Math.floor(MAX_SIDE / size));
  const side = step * size;
  const node = canvas(TITLE);
  const context = resetCanvas(node, MARGIN + side + 16, MARGIN + side + 6);
  fillCell(context, cssColour("rule"), [MARGIN, MARGIN, MARGIN + side, MARGIN + side]);
  for (const cell of cells) {
    const x = MARGIN + cell.column * step;
    const y = MARGIN + cell.row * step;
    fillCell(context, heatColour(cell[state.matrix] / maxValue), [x, y, x + step, y + step]);
  }
  for (let index = 0; index < size; index += roundStep(Math.max(1, 30 / step))) {
    write(context, String(index * group), MARGIN + (index + 0.5) * step, MARGIN - 9, "center");
    write(context, String(index * group), MARGIN - 5, MARGIN + (index + 0.5) * step, "right");
  }
  write(context, "receiver", MARGIN + side / 2, MARGIN - 26, "center");
  context.rotate(-Math.PI / 2);
  write(context, "sender", -MARGIN - side / 2, 8, "center");
  describeOnHover(node, (x, y) => {
    const [row, column] = [y, x].map((position) => Math.floor((position - MARGIN) / step));
    const cell = cells.find((candidate) => candidate.row === row && candidate.column === column);
    if (!cell) return null;
    const noun = group > 1 ? "ranks" : "rank";
    return [
      `From ${noun} ${ranksOf(matrix, rankCount, row)} to ${noun} ${ranksOf(matrix, rankCount, column)}`,
      `${count(cell.messages)} messages, ${bytes(cell.bytes)}`,
    ];
  });
  return node;
}

function busiestCells(matrix: Matrix, rankCount: number): Table {
  const busiest = [...matrix.cells].sort((a, b) => b[state.matrix] - a[state.matrix]).slice(0, MAX_PAIRS);
  const rows = busiest.map((cell) => ({
    ...cell,
    senders: ranksOf(matrix, rankCount, cell.row),
    receivers: ranksOf(matrix, rankCount, cell.column),
  }));
  return fillTable(COLUMNS.matrix_cells, rows);
}

/** `pairs` are the report's own, if the matrix is of its whole time. */
export function matrixSection(rankCount: number, matrix: Matrix, pairs?: Pair[]): HTMLElement {
  if (!matrix.cells.length) {
    return section(TITLE, "No point-to-point message was sent. Collectives are not in the matrix.");
  }
  const maxValue = maxOf(matrix.cells.map((cell) => cell[state.matrix])) || 1;
  const picker = toggleGroup(MEASURES, state.matrix, (measure) => setState({ matrix: measure }));
  const legend = element("div", "legend", picker, heatLegend(maxValue, FORMATS[state.matrix]));
  const busiest = pairs ? fillTable(COLUMNS.pairs, pairs) : busiestCells(matrix, rankCount);
  const groups = matrix.group > 1 ? `, in groups of ${matrix.group}` : "";
  return section(
    TITLE,
    `Point-to-point traffic by rank${groups}; grey means none. Collectives are not included.`,
    element(
      "div",
      "columns",
      element("div", "", legend, drawMatrix(matrix, rankCount, maxValue)),
      element("div", "", element("h3", "", "Busiest pairs"), showTable(busiest)),
    ),
  );
}
