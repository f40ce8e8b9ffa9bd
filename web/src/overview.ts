// What the page opens with: the job, the verdict and the main points.

import type { Maybe, Report } from "./data/report";
import type { Store } from "./data/store";
import { type Child, element } from "./dom";
import { followingState } from "./following";
import { live } from "./live";
import { grades } from "./saturation/grades";
import { themePicker } from "./theme";
import { count, plural, seconds } from "./units";
import { verdict } from "./verdict";

const date = (unixSeconds: Maybe): string | null =>
  unixSeconds === null ? null : new Date(unixSeconds * 1000).toLocaleString();

function title({ job, hosts, ranks }: Report): Child[] {
  document.title = `perfmpi: ${job.command}`;
  const facts = [
    `${job.narrowed ? `${ranks.length} of ` : ""}${plural(job.ranks, "rank")} on ${plural(hosts.length, "host")}`,
    job.narrowed ? `from ${seconds(job.from_s)} to ${seconds(job.to_s)}` : seconds(job.duration_s),
    job.state,
    job.mpi,
    job.imported_from && `with a trace of ${job.imported_from}`,
    job.scheduler_job && `Slurm job ${[job.scheduler_job, job.step].filter(Boolean).join(".")}`,
    job.name,
    job.cluster,
    date(job.start_unix_s),
    job.last_data_unix_s !== null && `data until ${date(job.last_data_unix_s)}`,
    `job ${job.id}`,
  ];
  return [element("h1", "", job.command), element("p", "hint facts", facts.filter(Boolean).join(" · "))];
}

/** The phases give mean steps, which would seem to contradict a median that is this many times shorter. */
const UNEVEN_STEPS = 2;

function stepsSentence(steps: Report["steps"]): string {
  const how = steps.counted_by === null ? "marked" : `counted by ${steps.counted_by}`;
  const were = steps.count === 1 ? "step was" : "steps were";
  const isUneven = (steps.mean_s ?? 0) > UNEVEN_STEPS * (steps.median_s ?? Infinity);
  const mean = isUneven ? ` They are uneven: the mean is ${seconds(steps.mean_s)}.` : "";
  return `${count(steps.count)} ${were} ${how}; the median takes ${seconds(steps.median_s)}.${mean}`;
}

function mainPoints({ summary, warnings, steps }: Report): Child[] {
  return [
    ...summary.map((sentence) => element("p", "summary", sentence)),
    steps.count !== null && element("p", "steps", stepsSentence(steps)),
    ...warnings.map((warning) => element("p", "warning", warning)),
  ];
}

export function overview(store: Store): HTMLElement {
  return element(
    "header",
    "",
    live("toolbar", ["theme", "status"], () => [
      element("p", "brand", "perfmpi"),
      ...followingState(store),
      themePicker(),
    ]),
    live("", [], () => title(store.report)),
    live("", [], () => [grades(store.report)]),
    verdict(store),
    live("", [], () => mainPoints(store.report)),
  );
}
