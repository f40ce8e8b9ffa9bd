//! The second pass over a file, which writes its events.

use std::cmp::Reverse;

use anyhow::Result;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::{Kernel, Region, RuntimeCall, Transfer};
use perfmpi_sorter::Sorter;

use super::event::Activity;
use super::ranks::Rank;
use super::{file, gpu};
use crate::functions::without_version;
use crate::sink::{Nesting, Sink};

pub fn write(rank: &Rank, sink: &mut Sink) -> Result<()> {
    let process = rank.process.process;
    let host = rank.process.host;
    // By thread, start and end, which is the order that tells their depth.
    let mut ranges: Sorter<(u32, i64, Reverse<i64>), Name> = Sorter::default();
    file::read(&rank.survey.path, &mut |event| {
        let Some((activity, span)) = event.activity().zip(event.span()) else { return Ok(()) };
        let start_ns = span.0 + rank.shift_ns;
        let end_ns = span.1 + rank.shift_ns;
        let thread = rank.threads.get(&event.thread()).copied().unwrap_or(0);
        let gpu = rank.gpus.get(&event.device()).copied().unwrap_or(0);
        let stream = event.stream();
        let correlation = event.correlation();
        match activity {
            Activity::Range => {
                ranges.push((thread, start_ns, Reverse(end_ns)), &sink.annotations.bounded_name(None, &event.name));
                Ok(())
            }
            Activity::RuntimeCall => {
                let function = without_version(Name::new(&event.name));
                let api = RuntimeCall::CUDA;
                let placed = RuntimeCall { process, thread, start_ns, end_ns, ..RuntimeCall::default() };
                sink.gpus.runtime_calls.push(RuntimeCall { function, api, correlation, ..placed })
            }
            Activity::Kernel => {
                let placed = Kernel { process, gpu, stream, start_ns, end_ns, correlation, ..Kernel::default() };
                sink.gpus.kernel(host, gpu::kernel(&event, placed))
            }
            Activity::Copy | Activity::Fill => {
                let kind = if activity == Activity::Fill { Name("set") } else { gpu::copy_kind(&event.name) };
                let bytes = event.args.bytes.as_u64();
                sink.gpus.copy(host, Transfer { process, gpu, stream, start_ns, end_ns, kind, bytes, correlation })
            }
        }
    })?;
    let mut nesting = Nesting::default();
    ranges.drain(|(thread, start_ns, Reverse(end_ns)), name| {
        nesting.add(Region { process, thread, start_ns, end_ns, name, depth: 0 }, true, &mut sink.annotations)
    })
}
