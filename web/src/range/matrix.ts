import { begin, canvas, fillCell, write } from "../canvas";
import type { Report } from "../data/report";
import { choices, element, section } from "../dom";
import { largest, roundStep } from "../numbers";
import { change, state } from "../state";
import { numeric, table, text } from "../table";
import { cssColour, heatColour, heatLegend } from "../theme";
import { describeOnHover } from "../tooltip";
import { bytes, count } from "../units";
import type { Matrix } from "./totals";

const MARGIN = 48;
const LARGEST_SIDE = 400;
const BUSIEST = 20;
const FORMATS = { bytes, messages: count };

/** `pairs` are the report's own, if the matrix is of its whole time. */
export function matrixSection(ranks: number, { group, size, cells }: Matrix, pairs?: Report["pairs"]): HTMLElement {
  const title = "Communication matrix";
  if (!cells.length) return section(title, "No point-to-point message was sent. Collectives are not in the matrix.");
  const step = Math.min(48, Math.floor(LARGEST_SIDE / size));
  const [side, measure] = [step * size, state.matrix];
  const ranksOf = (index: number): string =>
    group > 1 ? `${index * group}-${Math.min((index + 1) * group, ranks) - 1}` : String(index);
  const most = largest(cells.map((cell) => cell[measure])) || 1;

  const node = canvas(title);
  const pen = begin(node, MARGIN + side + 16, MARGIN + side + 6);
  fillCell(pen, cssColour("rule"), [MARGIN, MARGIN, MARGIN + side, MARGIN + side]);
  for (const cell of cells) {
    const [y, x] = [MARGIN + cell.row * step, MARGIN + cell.column * step];
    fillCell(pen, heatColour(cell[measure] / most), [x, y, x + step, y + step]);
  }
  for (let index = 0; index < size; index += roundStep(Math.max(1, 30 / step))) {
    write(pen, String(index * group), MARGIN + (index + 0.5) * step, MARGIN - 9, "center");
    write(pen, String(index * group), MARGIN - 5, MARGIN + (index + 0.5) * step, "right");
  }
  write(pen, "receiver", MARGIN + side / 2, MARGIN - 26, "center");
  pen.rotate(-Math.PI / 2);
  write(pen, "sender", -MARGIN - side / 2, 8, "center");
  describeOnHover(node, (x, y) => {
    const [row, column] = [y, x].map((position) => Math.floor((position - MARGIN) / step));
    const cell = cells.find((candidate) => candidate.row === row && candidate.column === column);
    const noun = group > 1 ? "ranks" : "rank";
    const heading = `From ${noun} ${ranksOf(row)} to ${noun} ${ranksOf(column)}`;
    return cell ? [heading, `${count(cell.messages)} messages, ${bytes(cell.bytes)}`] : null;
  });

  const options: [typeof measure, string][] = [
    ["bytes", "Bytes"],
    ["messages", "Messages"],
  ];
  const picker = choices(options, measure, (matrix) => change({ matrix }));
  const busiest = pairs
    ? table(pairs, [
        numeric("From", (pair) => pair.src, String),
        numeric("To", (pair) => pair.dst, String),
        numeric("Bytes", (pair) => pair.bytes, bytes),
        numeric("Messages", (pair) => pair.messages, count),
        numeric("Received", (pair) => pair.messages_received, count, "How many of them the receiver has taken."),
      ])
    : table([...cells].sort((a, b) => b[measure] - a[measure]).slice(0, BUSIEST), [
        text("From", (cell) => ranksOf(cell.row)),
        text("To", (cell) => ranksOf(cell.column)),
        numeric("Bytes", (cell) => cell.bytes, bytes),
        numeric("Messages", (cell) => cell.messages, count),
      ]);
  const columns = element(
    "div",
    "columns",
    element("div", "", element("div", "legend", picker, heatLegend(most, FORMATS[measure])), node),
    element("div", "", element("h3", "", "Busiest pairs"), busiest),
  );
  const groups = group > 1 ? `, in groups of ${group}` : "";
  return section(
    title,
    `Point-to-point traffic by rank${groups}; grey means none. Collectives are not included.`,
    columns,
  );
}
