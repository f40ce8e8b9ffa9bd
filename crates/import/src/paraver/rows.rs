//! What each row of the trace is in the dataset.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_dataset::{Name, Span, tables};
use perfmpi_paraver::labels::{metrics_of, stream_of};
use perfmpi_paraver::records::Task;

use super::survey::{Contents, RowFacts};
use crate::sink::GpuNumbers;

#[derive(Clone, Copy)]
pub enum Role {
    Thread(u32),
    Stream { gpu: u32, stream: u64 },
    Metrics { gpu: u32 },
}

#[derive(Clone, Copy)]
pub struct Row {
    pub process: u32,
    pub host: Name,
    pub role: Role,
    /// That of its process.
    pub life: Span,
}

/// Also returns time zero, which the processes' times are counted from. A task lives between the events that begin
/// and end its application, or else from `MPI_Init` to `MPI_Finalize`, or else as long as the trace.
pub fn arrange(contents: &mut Contents, command: Name, gpus: &mut GpuNumbers) -> (Vec<Row>, Vec<tables::Process>, i64) {
    let Contents { header, names, span, rows: facts, warnings, .. } = contents;
    let facts_of = |task: &Task| &facts[task.first_row as usize..][..task.threads as usize];
    let times = |task: &Task, time: fn(&RowFacts) -> Option<i64>| facts_of(task).iter().filter_map(time);
    let began_ns = |task| {
        times(task, |it| it.began_ns).min().or(times(task, |it| it.joined_ns).min()).unwrap_or(span.0).min(span.1)
    };
    let mut own_gpus = OwnGpus::default();
    let zero_ns = header.tasks.iter().map(began_ns).min().unwrap_or(0);
    let thread_names = if names.threads.len() == header.rows() { &names.threads[..] } else { &[] };
    let mut rows = Vec::new();
    let mut processes = Vec::new();
    for (process, task) in (0..).zip(&header.tasks) {
        let node = (task.node as usize).checked_sub(1).and_then(|node| names.nodes.get(node));
        let host = node.map_or_else(|| Name::new(&format!("node{}", task.node)), |name| Name::new(name));
        let ended_ns = times(task, |it| it.ended_ns).max().or(times(task, |it| it.left_ns).max()).unwrap_or(span.1);
        let life = (began_ns(task) - zero_ns, ended_ns.max(began_ns(task)) - zero_ns);
        let mut adopt = |gpu| {
            let gpu = if header.has_nodes { gpu } else { own_gpus.number(process, gpu) };
            gpus.adopt(tables::Gpu { host, gpu, ..Default::default() })
        };
        for (thread, facts) in (0..).zip(facts_of(task)) {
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
        let pid = facts_of(task).iter().find_map(|facts| facts.pid);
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
    if own_gpus.numbers.iter().any(|(&(_, named), &number)| named != number) {
        warnings.push(
            "The trace does not say which host a task ran on, so tasks that name the same GPU are taken to have one each. \
             Nsight's own files tell."
                .into(),
        );
    }
    (rows, processes, zero_ns)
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
