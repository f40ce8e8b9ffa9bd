import type { Maybe } from "./data/report";
import { button, type Child, element } from "./dom";
import type { Format } from "./units";

export interface Column<Row> {
  title: string;
  className: string;
  show: (row: Row) => Child;
  order?: (row: Row) => number;
  /** A sentence, which stands under the table. */
  meaning?: string;
}

interface Arrangement {
  sortedBy?: string;
  sign: number;
  showsAll: boolean;
}

/** By the table's headings. It outlasts the table, which is made anew for each range and as a job goes on. */
const arrangements = new Map<string, Arrangement>();

export function numeric<Row>(title: string, value: (row: Row) => Maybe, format: Format, meaning?: string): Column<Row> {
  const order = (row: Row): number => value(row) ?? -Number.MAX_VALUE;
  return { title, className: "number", show: (row) => format(value(row)), order, meaning };
}

export function text<Row>(title: string, show: (row: Row) => Child): Column<Row> {
  return { title, className: "text", show };
}

/** Shows the first `limit` rows, and the rest on request. A numeric column's heading sorts by it. */
export function table<Row>(given: Row[], columns: Column<Row>[], limit = 12): HTMLElement {
  const name = columns.map((column) => column.title).join();
  const arrangement = arrangements.get(name) ?? { sign: 1, showsAll: false };
  arrangements.set(name, arrangement);
  const arrange = (changes: Partial<Arrangement>): void => {
    const { sortedBy, sign, showsAll } = Object.assign(arrangement, changes);
    const order = columns.find((column) => column.title === sortedBy)?.order;
    const rows = order ? [...given].sort((a, b) => sign * (order(b) - order(a))) : given;
    const cells = (row: Row): HTMLElement[] =>
      columns.map((column) => element("td", column.className, column.show(row)));
    body.replaceChildren(...rows.slice(0, showsAll ? undefined : limit).map((row) => element("tr", "", ...cells(row))));
    more.hidden = rows.length <= limit;
    more.textContent = showsAll ? "Show fewer" : `Show all ${rows.length}`;
    for (const [at, heading] of headings.entries()) {
      heading.ariaSort = columns[at].title !== sortedBy ? null : sign > 0 ? "descending" : "ascending";
    }
  };
  const headings = columns.map(({ title, className, order, meaning }) => {
    const sort = (): void => arrange({ sortedBy: title, sign: arrangement.sortedBy === title ? -arrangement.sign : 1 });
    return element("th", className, order ? button(title, sort, meaning) : title);
  });
  const [body, more] = [element("tbody", ""), button("", () => arrange({ showsAll: !arrangement.showsAll }))];
  more.className = "more";
  arrange({});
  const meanings = columns.flatMap(({ title, meaning }) =>
    meaning ? [element("b", "", `${title}:`), ` ${meaning} `] : [],
  );
  return element(
    "div",
    "table",
    element("table", "", element("thead", "", element("tr", "", ...headings)), body),
    more,
    meanings.length > 0 && element("p", "hint glossary", ...meanings),
  );
}
