//! What each row of the trace is in the dataset.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_dataset::{Name, Span, tables};
use perfmpi_paraver::labels::{metrics_of, stream_of};
use perfmpi_units::plural;

use super::survey::Contents;
use crate::sink::GpuNumbers;

#[derive(Clone, Copy)]
pub enum Role {
    Thread(u32),
    Stream {
        gpu: u32,
        stream: u64,
    },
    Metrics {
        gpu: u32,
    },
    /// Of a task that is no rank.
    Ignored,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub process: u32,
    pub host: Name,
    pub role: Role,
    /// That of its process.
    pub life: Span,
}

pub struct Arrangement {
    pub rows: Vec<Row>,
    pub processes: Vec<tables::Process>,
    /// By task: its rank, unless it is none.
    pub ranks: Vec<Option<u32>>,
    /// The processes' times are counted from it.
    pub zero_ns: i64,
    pub warnings: Vec<String>,
}

pub fn arrange(contents: &Contents, command: Name, gpus: &mut GpuNumbers) -> Arrangement {
    let Contents { header, names, .. } = contents;
    let mut numbers = 0..;
    let ranks: Vec<Option<u32>> =
        contents.are_ranks().into_iter().map(|is_rank| is_rank.then(|| numbers.next())?).collect();
    let tasks =
        || header.tasks.iter().zip(&ranks).map(|(task, rank)| (task, rank.filter(|_| !contents.is_left_out(task))));
    let zero_ns = tasks().filter_map(|(task, rank)| rank.map(|_| contents.life(task).0)).min().unwrap_or(0);
    let thread_names = if names.threads.len() == header.rows() { &names.threads[..] } else { &[] };
    let mut own_gpus = OwnGpus::default();
    let mut rows = Vec::new();
    let mut processes = Vec::new();
    for (task, rank) in tasks() {
        let node = (task.node as usize).checked_sub(1).and_then(|node| names.nodes.get(node));
        let host = node.map_or_else(|| Name::new(&format!("node{}", task.node)), |name| Name::new(name));
        let Some(process) = rank else {
            let ignored = Row { process: 0, host, role: Role::Ignored, life: (0, 0) };
            rows.extend(std::iter::repeat_n(ignored, task.threads as usize));
            continue;
        };
        let (began_ns, ended_ns) = contents.life(task);
        let life = (began_ns - zero_ns, ended_ns - zero_ns);
        let mut adopt = |gpu| {
            let gpu = if header.has_nodes { gpu } else { own_gpus.number(process, gpu) };
            gpus.adopt(tables::Gpu { host, gpu, ..Default::default() })
        };
        for (thread, facts) in (0..).zip(contents.facts_of(task)) {
            let name = thread_names.get(rows.len());
            let is_unnamed_stream = name.is_none() && thread > 0 && facts.has_gpu_work && !facts.has_calls;
            let stream = name.and_then(|name| stream_of(name)).or(is_unnamed_stream.then_some((0, thread.into())));
            let role = match (stream, name.and_then(|name| metrics_of(name))) {
                (Some((gpu, stream)), _) => Role::Stream { gpu: adopt(gpu), stream },
                (None, Some(gpu)) => Role::Metrics { gpu: adopt(gpu) },
                (None, None) => Role::Thread(thread),
            };
            rows.push(Row { process, host, role, life });
        }
        let pid = contents.facts_of(task).iter().find_map(|facts| facts.pid);
        let start_ns = Some(life.0);
        let end_ns = life.1;
        // Whoever merged the trace has put it on one clock.
        processes.push(tables::Process {
            process,
            host,
            pid,
            command,
            start_ns,
            end_ns,
            clock_error_ns: Some(0),
            ..Default::default()
        });
    }
    let mut warnings = Vec::new();
    let others = ranks.iter().filter(|rank| rank.is_none()).count();
    if others > 0 {
        let tasks = plural(others, "task");
        warnings.push(format!(
            "Left out: {tasks} of another application, which makes no calls. It may only read counters."
        ));
    }
    if own_gpus.numbers.iter().any(|(&(_, named), &number)| named != number) {
        warnings.push(
            "The trace does not say which host a task ran on, so tasks that name the same GPU are taken to have one each. \
             Nsight's own files tell."
                .into(),
        );
    }
    Arrangement { rows, processes, ranks, zero_ns, warnings }
}

/// By process and the trace's number.
#[derive(Default)]
struct OwnGpus {
    numbers: BTreeMap<(u32, u32), u32>,
    taken: BTreeSet<u32>,
}

impl OwnGpus {
    fn number(&mut self, process: u32, named: u32) -> u32 {
        *self.numbers.entry((process, named)).or_insert_with(|| {
            let next = self.taken.last().map_or(0, |last| last.wrapping_add(1));
            [named, next].into_iter().find(|&number| self.taken.insert(number)).unwrap_or(named)
        })
    }
}
