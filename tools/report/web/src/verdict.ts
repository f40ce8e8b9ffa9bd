// The findings, worst first.

import type { Finding, Report } from "./data";
import { element } from "./dom";
import { percent } from "./units";

function finding(found: Finding, at: number): HTMLElement {
  const lines: [string, string | null][] = [
    ["Cause", found.summary],
    ["Where", found.where],
    ["Cost", found.lost_fraction === null ? null : `${percent(found.lost_fraction)} of the run.`],
    ["Try", found.advice],
  ];
  const terms = lines.flatMap(([term, text]) =>
    text === null ? [] : [element("dt", "", term), element("dd", "", text)],
  );
  const items = found.evidence.map((sentence) => element("li", "", sentence));
  const evidence = element("details", "", element("summary", "", "Evidence"), element("ul", "", ...items));
  evidence.open = at === 0;
  return element(
    "article",
    `finding is-${found.severity}`,
    element("div", "hint", found.severity),
    element("h3", "", found.headline),
    element("dl", "", ...terms),
    items.length > 0 && evidence,
  );
}

export function verdict({ all_clear, findings }: Report): HTMLElement[] {
  return [...(all_clear === null ? [] : [element("h3", "all-clear", all_clear)]), ...findings.map(finding)];
}
