import { chart, fillCell, heat, heatLegend, type Pen, roundStep, write } from "./canvas";
import type { Matrix, Report } from "./data";
import { choices, element, largest, section } from "./dom";
import { numeric, table } from "./table";
import { bytes, count } from "./units";

const MARGIN = 48;
const LARGEST_SIDE = 400;
const MEASURES = [
  { title: "Bytes", field: 3, format: bytes },
  { title: "Messages", field: 2, format: count },
];

export function matrixSection(report: Report, { group, size, cells }: Matrix): HTMLElement {
  const title = "Communication matrix";
  if (!cells.length) return section(title, "No point-to-point message was sent. Collectives are not in the matrix.");
  const step = Math.min(48, Math.floor(LARGEST_SIDE / size));
  const side = step * size;
  const ranksOf = (index: number): string =>
    group > 1 ? `ranks ${index * group}-${Math.min((index + 1) * group, report.job.ranks) - 1}` : `rank ${index}`;
  let measure = MEASURES[0];
  const most = (): number => largest(cells.map((cell) => cell[measure.field])) || 1;
  const draw = (pen: Pen): void => {
    const top = most();
    fillCell(pen, "#8882", MARGIN, MARGIN, MARGIN + side, MARGIN + side);
    for (const cell of cells) {
      const [y, x] = [MARGIN + cell[0] * step, MARGIN + cell[1] * step];
      fillCell(pen, heat(cell[measure.field] / top), x, y, x + step, y + step);
    }
    for (let index = 0; index < size; index += roundStep(Math.max(1, 30 / step))) {
      write(pen, String(index * group), MARGIN + (index + 0.5) * step, MARGIN - 9, "center");
      write(pen, String(index * group), MARGIN - 5, MARGIN + (index + 0.5) * step, "right");
    }
    write(pen, "receiver", MARGIN + side / 2, MARGIN - 26, "center");
    pen.rotate(-Math.PI / 2);
    write(pen, "sender", -MARGIN - side / 2, 8, "center");
  };
  const grid = chart(title, MARGIN + side + 6, draw, (x, y) => {
    const [row, column] = [y, x].map((position) => Math.floor((position - MARGIN) / step));
    const cell = cells.find((candidate) => candidate[0] === row && candidate[1] === column);
    return cell ? `From ${ranksOf(row)} to ${ranksOf(column)}\n${count(cell[2])} messages, ${bytes(cell[3])}` : null;
  });
  const legend = element("p", "legend");
  const picker = choices(
    MEASURES.map((candidate) => candidate.title),
    (index) => {
      measure = MEASURES[index];
      legend.replaceChildren(heatLegend(most(), measure.format));
      grid.redraw();
    },
  );
  const busiest = table(report.pairs, [
    numeric("From", (pair) => pair.src, String),
    numeric("To", (pair) => pair.dst, String),
    numeric("Bytes", (pair) => pair.bytes, bytes),
    numeric("Messages", (pair) => pair.messages, count),
    numeric("Received", (pair) => pair.messages_received, count),
  ]);
  const columns = element(
    "div",
    "columns",
    element("div", "", picker, legend, grid.node),
    element("div", "", element("h3", "", "Busiest pairs"), busiest),
  );
  return section(
    title,
    "Point-to-point traffic by world rank; grey means none. Collectives are not included.",
    columns,
  );
}
