//! What each row of the trace is in the dataset.

use perfmpi_dataset::{Name, Span, tables};
use perfmpi_paraver::labels::{metrics_of, stream_of};

use super::files::Contents;
use crate::import::sink::GpuNumbers;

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
/// and end its application, or else as long as the trace.
pub fn arrange(contents: &Contents, command: Name, gpus: &mut GpuNumbers) -> (Vec<Row>, Vec<tables::Process>, i64) {
    let Contents { header, names, span, .. } = contents;
    let facts_of =
        |task: &perfmpi_paraver::records::Task| &contents.rows[task.first_row as usize..][..task.threads as usize];
    let began_ns = |task| facts_of(task).iter().filter_map(|facts| facts.began_ns).min().unwrap_or(span.0).min(span.1);
    let zero_ns = header.tasks.iter().map(began_ns).min().unwrap_or(0);
    let thread_names = if names.threads.len() == header.rows() { &names.threads[..] } else { &[] };
    let (mut rows, mut processes) = (Vec::new(), Vec::new());
    for (process, task) in (0..).zip(&header.tasks) {
        let node = (task.node as usize).checked_sub(1).and_then(|node| names.nodes.get(node));
        let host = node.map_or_else(|| Name::new(&format!("node{}", task.node)), |name| Name::new(name));
        let ended_ns = facts_of(task).iter().filter_map(|facts| facts.ended_ns).max().unwrap_or(span.1);
        let life = (began_ns(task) - zero_ns, ended_ns.max(began_ns(task)) - zero_ns);
        let mut adopt = |gpu| gpus.adopt(tables::Gpu { host, gpu, ..Default::default() });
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
        let (pid, start_ns, end_ns) = (facts_of(task).iter().find_map(|facts| facts.pid), Some(life.0), life.1);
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
    (rows, processes, zero_ns)
}
