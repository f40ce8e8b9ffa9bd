//! What the words in the report mean. It holds only those that some job's pages use.

use perfmpi_report::Report;

use super::flow::Flow;
use super::job::OF_RANKS;
use super::sheet::{BODY, STRONG, Style};
use crate::tables::Layout;

type Entry = (&'static str, &'static str);

const OF_GPUS: [Entry; 8] = [
    (
        "Grades",
        "The scales are those of GSSR, the GPU Saturation Scorer of CSCS. They apply to the mean over the job's GPUs, after start-up.",
    ),
    (
        "The job's GPUs",
        "Those that its processes held, and those that they were given and left unused. A GPU that only another job used is left out.",
    ),
    ("Start-up", "The time until the last GPU keeps up half of its usual utilisation."),
    ("Imbalance", "One less the mean utilisation over the highest: 0 % when all GPUs are equally busy."),
    (
        "Idle time",
        "Time without a kernel. It is charged to what the GPU's ranks were doing in the same stretch: first waiting in MPI, then being off the CPU (asleep, on a file, or without a core), and the rest to computing on the host.",
    ),
    ("Energy", "What the GPUs' boards used, start-up included. The hosts' is not measured."),
    ("Slowed", "The share of time in which heat or the power supply cut a GPU's clocks."),
    ("MIG", "Splits a GPU into parts. \"host:8 (of 0)\" is a part of GPU 0 of that host."),
];

const OF_MPI: [Entry; 7] = [
    ("Compute", "Time outside MPI, whether on a core or not."),
    ("Transfer", "Time inside MPI once every partner had arrived."),
    (
        "Waited for",
        "The waiting of other ranks that this one caused. While a late partner is itself waiting, the blame passes on.",
    ),
    (
        "Parallel efficiency",
        "The share of the time that the average rank computes. It is load balance times communication efficiency.",
    ),
    ("Load balance", "Mean over longest compute time. It falls when some ranks have more to do."),
    ("Communication", "Longest compute time over run time. It is serialisation times transfer efficiency."),
    ("Ideal network", "A replay of the run in which transfers take no time."),
];

const OF_ANY_JOB: [Entry; 3] = [
    ("Rank", "One of the processes that the launcher started. Without MPI, its descendants count with it."),
    ("Step", "One round of the program's main loop, by its own marks or by the MPI calls that repeat."),
    ("Cost", "The share of the run's time that a fix would save."),
];

/// The terms of GPUs, of MPI, and of any job.
#[derive(Default)]
pub struct Glossary([Vec<Entry>; 3]);

impl Glossary {
    pub fn learn(&mut self, report: &Report) {
        let mut add = |part: usize, entry: Entry| {
            if !self.0[part].contains(&entry) {
                self.0[part].push(entry);
            }
        };
        if let Some(saturation) = &report.saturation {
            [&saturation.utilisation, &saturation.arithmetic].iter().for_each(|it| add(0, (it.title, it.meaning)));
            OF_GPUS.into_iter().for_each(|entry| add(0, entry));
            saturation.metrics.iter().for_each(|it| add(0, (it.metric.title, it.metric.meaning)));
        }
        OF_ANY_JOB.into_iter().for_each(|entry| add(2, entry));
        for layer in OF_RANKS.iter().filter_map(|key| report.timeline.layer(key)) {
            add(if layer.metric.key == "wait" { 1 } else { 2 }, (layer.metric.title, layer.metric.meaning));
        }
        report.timeline.track("node_cpu").inspect(|track| add(2, (track.metric.title, track.metric.meaning)));
        OF_MPI.into_iter().filter(|_| report.job.uses_mpi).for_each(|entry| add(1, entry));
    }

    pub fn draw(&self, flow: &mut Flow) {
        flow.chapter("Glossary");
        for (heading, entries) in ["GPUs", "MPI", "Any job"].iter().zip(&self.0).filter(|it| !it.1.is_empty()) {
            flow.heading(heading);
            for (term, meaning) in entries {
                flow.labelled((term, Style { size: 8.0, ..STRONG }), 92.0, meaning, Style { size: 8.0, ..BODY });
                flow.gap(-1.0);
            }
        }
    }
}
