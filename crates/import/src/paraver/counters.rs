//! The exact totals that our own export adds where single calls are missing.

use anyhow::Result;
use perfmpi_dataset::tables::{Counter, Pair, RegionCounter, Size};
use perfmpi_paraver::numbers::own;

use super::meaning::Slice;
use super::slices::{Attributes, Translator};

pub fn write(translator: &mut Translator, process: u32, end_ns: i64, line: &Attributes, last_rank: u32) -> Result<()> {
    let Translator { sink, meanings, .. } = translator;
    let start_ns = end_ns - line.length(own::INTERVAL);
    let shortest_ns = line.get(own::SHORTEST);
    let kinds = [
        own::TOTAL_COUNT,
        own::TOTAL_TIME,
        own::TOTAL_SENT,
        own::TOTAL_RECEIVED,
        own::TOTAL_COUNT_RECEIVED,
        own::TOTAL_EMPTY_POLLS,
        own::TOTAL_MESSAGES,
    ];
    let [count, time_ns, bytes_sent, bytes_received, messages_received, empty_polls, messages] =
        kinds.map(|kind| line.length(kind) as u64);
    if let Some(value) = line.get(own::OF_FUNCTION) {
        let function = sink.mpi.function(meanings.name(Slice::Mpi, own::OF_FUNCTION, value)).1.name;
        let calls = count;
        let counters = &mut sink.mpi.counters;
        match line.get(own::SIZE_CLASS) {
            Some(min_bytes) => counters.sizes.table.push(Size {
                process,
                start_ns,
                end_ns,
                function,
                min_bytes,
                calls,
                shortest_ns,
                messages,
            }),
            None => counters.functions.table.push(Counter {
                process,
                start_ns,
                end_ns,
                function,
                calls,
                empty_polls,
                time_ns,
                shortest_ns,
                bytes_sent,
                bytes_received,
            }),
        }
    } else if let Some(peer) =
        line.get::<u32>(own::OF_PEER).and_then(|task| task.checked_sub(1)).filter(|&peer| peer <= last_rank)
    {
        let pair = Pair {
            process,
            peer,
            start_ns,
            end_ns,
            messages_sent: count,
            bytes_sent,
            messages_received,
            bytes_received,
            blocked_ns: time_ns,
        };
        sink.mpi.counters.pairs.table.push(pair)
    } else if let Some(value) = line.get(own::OF_REGION) {
        let name = meanings.name(Slice::Region, own::OF_REGION, value);
        sink.annotations.region_counters.table.push(RegionCounter { process, start_ns, end_ns, name, count, time_ns })
    } else {
        Ok(())
    }
}
