// What the page opens with: the job, the verdict, the main points, and the efficiencies.

import type { Maybe, Report } from "./data";
import { element } from "./dom";
import { count, percent, plural, seconds } from "./units";
import { verdict } from "./verdict";

function card(title: string, value: string, meaning: string): HTMLElement {
  return element(
    "div",
    "card",
    element("div", "", title),
    element("strong", "", value),
    element("div", "hint", meaning),
  );
}

const date = (unixSeconds: Maybe): string | null =>
  unixSeconds === null ? null : new Date(unixSeconds * 1000).toLocaleString();

export function overview(report: Report): HTMLElement {
  const { job, hosts, ranks, summary, warnings, efficiency, steps } = report;
  const counted = steps.counted_by === null ? "that the program marked" : `counted by ${steps.counted_by}`;
  const facts = [
    `${job.narrowed ? `${ranks.length} of ` : ""}${plural(job.ranks, "rank")} on ${plural(hosts.length, "host")}`,
    job.narrowed ? `from ${seconds(job.from_s)} to ${seconds(job.to_s)}` : seconds(job.duration_s),
    job.state,
    job.mpi,
    date(job.start_unix_s),
    `job ${job.id}`,
  ];
  return element(
    "header",
    "",
    element("p", "brand", "perfmpi"),
    element("h1", "", job.command),
    element("p", "hint", facts.filter(Boolean).join(" · ")),
    ...verdict(report),
    ...summary.map((sentence) => element("p", "summary", sentence)),
    ...warnings.map((warning) => element("p", "warning", warning)),
    element(
      "div",
      "cards",
      card(
        "Parallel efficiency",
        percent(efficiency.parallel),
        "The share of the run that the average rank spends computing. It is the product of the next two.",
      ),
      card(
        "Load balance",
        percent(efficiency.load_balance),
        "Mean over longest compute time. It falls when some ranks have more to do.",
      ),
      card(
        "Communication efficiency",
        percent(efficiency.communication),
        "Longest compute time over run time. It falls when even the busiest rank spends time in MPI.",
      ),
      efficiency.transfer !== null &&
        card(
          "Serialisation",
          percent(efficiency.serialisation),
          "The part of communication efficiency that ranks lose by waiting for each other in turn.",
        ),
      efficiency.transfer !== null &&
        card(
          "Transfer",
          percent(efficiency.transfer),
          "The other part: the run's length on an ideal network, as a share.",
        ),
      steps.count !== null &&
        card("Median step", seconds(steps.median_s), `Of ${count(steps.count)} steps ${counted}.`),
    ),
  );
}
