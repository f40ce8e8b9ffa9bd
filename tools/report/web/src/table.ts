import type { Maybe } from "./data";
import { type Child, element } from "./dom";
import type { Format } from "./units";

export interface Column<Row> {
  title: string;
  className: string;
  show: (row: Row) => Child;
  order?: (row: Row) => number;
}

export function numeric<Row>(title: string, value: (row: Row) => Maybe, format: Format): Column<Row> {
  return { title, className: "number", show: (row) => format(value(row)), order: (row) => value(row) ?? -Infinity };
}

export function text<Row>(title: string, show: (row: Row) => Child): Column<Row> {
  return { title, className: "text", show };
}

/** Shows the first `limit` rows, and the rest on request. A numeric column's heading sorts by it. */
export function table<Row>(given: Row[], columns: Column<Row>[], limit = 12): HTMLElement {
  const rows = [...given];
  const body = element("tbody", "");
  const more = element("button", "more", `Show all ${rows.length}`);
  let shown = limit;
  let sortedBy: Column<Row> | null = null;
  const fill = (): void => {
    const cells = (row: Row): HTMLElement[] =>
      columns.map((column) => element("td", column.className, column.show(row)));
    body.replaceChildren(...rows.slice(0, shown).map((row) => element("tr", "", ...cells(row))));
    more.hidden = shown >= rows.length;
  };
  const heading = (column: Column<Row>): HTMLElement => {
    const order = column.order;
    if (!order) return element("th", column.className, column.title);
    const button = element("button", "", column.title);
    button.addEventListener("click", () => {
      if (sortedBy === column) rows.reverse();
      else rows.sort((a, b) => order(b) - order(a));
      sortedBy = column;
      fill();
    });
    return element("th", column.className, button);
  };
  more.addEventListener("click", () => {
    shown = rows.length;
    fill();
  });
  fill();
  const head = element("thead", "", element("tr", "", ...columns.map(heading)));
  return element("div", "table", element("table", "", head, body), more);
}
