import type { PageData } from "./data";
import { element } from "./dom";
import { matrixSection } from "./matrix";
import { overview } from "./overview";
import * as tables from "./tables";
import { timelineSection } from "./timeline";

const { report, timeline, matrix }: PageData = JSON.parse(document.getElementById("data")?.textContent ?? "");

document.title = `perfmpi: ${report.job.command}`;
document.body.append(
  element(
    "main",
    "",
    overview(report),
    timelineSection(report, timeline),
    tables.phasesSection(report),
    tables.waitingSection(report),
    tables.ranksSection(report),
    tables.callsSection(report),
    tables.sitesSection(report),
    tables.sizesSection(report),
    matrixSection(report, matrix),
    tables.regionsSection(report),
    tables.valuesSection(report),
    tables.worldsSection(report),
    tables.hostsSection(report),
    tables.gpusSection(report),
  ),
);
