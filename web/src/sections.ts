// The sections that are of the whole run, whatever is selected. Rust lays out all but the GPUs' plots.

import { type Child, element, section } from "./dom";
import type { Block, PageReport, Section } from "./generated/types";
import { saturationSection } from "./saturation/section";
import { showTable } from "./table";

function showBlock(block: Block): Child {
  if (block.kind === "table") return showTable(block.table);
  return element(block.kind === "heading" ? "h3" : "p", "", block.text);
}

export const showSection = ({ title, explanation, blocks }: Section): Child =>
  section(title, explanation, ...blocks.map(showBlock));

export function wholeRunSections(report: PageReport): Child[] {
  return [
    element("div", "sticky banner legend", element("b", "", "Always for the whole run")),
    ...report.sections_before_gpus.map(showSection),
    saturationSection(report),
    ...report.sections_after_gpus.map(showSection),
  ];
}
