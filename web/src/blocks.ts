// Sections that come laid out as the text report has them.

import type { Block, Report } from "./data/report";
import { type Child, element, section } from "./dom";
import { table } from "./table";

function show(block: Block): Child {
  if (block.kind !== "table") return element(block.kind === "heading" ? "h3" : "p", "", block.text);
  const column = (heading: string, at: number) => ({
    title: heading.replace(/^</, ""),
    className: heading.startsWith("<") ? "text" : "number",
    show: (row: string[]) => row[at],
  });
  return table(block.rows, block.headings.map(column));
}

function laidOut([title, explanation, ...blocks]: Block[]): Child {
  return (
    title?.kind === "heading" &&
    explanation.kind === "paragraph" &&
    section(title.text, explanation.text, ...blocks.map(show))
  );
}

export const offloadSection = (report: Report): Child => laidOut(report.gpu_efficiency);
export const cellsSection = (report: Report): Child => laidOut(report.cells);
