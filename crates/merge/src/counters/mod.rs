//! The second pass: counters, and with them the samples, process by process.

mod open_calls;
mod samples;

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, tables};
use perfmpi_discovery::file::RecordingFile;
use perfmpi_format::frame::Kind;
use perfmpi_format::readings::Losses;
use perfmpi_format::records::{CallClass, FunctionCount, Interval, Landmark, PeerTotals, Record, Traffic, class_floor};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::open_calls::{OpenCallTime, Rows};
use self::samples::{SampleReader, SampleTables};
use crate::ids::gpus::GpuView;
use crate::job::{Job, Process};
use crate::table_set::table_set;
use crate::workers::Workers;

/// The processes are shared out over parts by the size of their files, whatever the number of cores and tasks.
const PART_BYTES: u64 = 256 << 20;
const FEWEST_PARTS: u64 = 32;
const MOST_PARTS: u64 = 1024;

/// What the later steps need to know of one process's counters.
#[derive(Default, Serialize, Deserialize)]
pub struct CounterSummary {
    pub calls: u64,
    /// Whether it has regions or steps.
    pub is_annotated: bool,
    pub has_steps: bool,
    pub losses: Losses,
    pub damaged_bytes: u64,
    /// The start of the oldest call that was under way in the last interval.
    pub unfinished_since_ns: Option<i64>,
    /// When it called `MPI_Finalize`, if it was seen waiting in that.
    pub finalizing_since_ns: Option<i64>,
    /// Up to when the pair counters go.
    pub traffic_until_ns: i64,
    /// The last reading of the wall clock, and the job's time at it.
    pub wall_clock: Option<(u64, i64)>,
}

table_set!(CounterTables {
    counters: Counter,
    open_calls: OpenCall,
    collectives: CollectiveCounter,
    durations: CollectiveDuration,
    landmarks: Landmark,
    steps: Step,
    regions: RegionCounter,
    values: ValueCounter,
    handles: Handles,
    pairs: Pair,
    sizes: Size,
});

pub fn write_all(job: &Job, draft: &Draft, workers: &Workers, progress: &ProgressBar) -> Result<Vec<CounterSummary>> {
    let bytes: u64 = job.processes.iter().map(|process| process.file.len).sum();
    let count = (bytes / PART_BYTES).clamp(FEWEST_PARTS, MOST_PARTS) as usize;
    let parts: Vec<&[Process]> = job.processes.chunks(job.processes.len().div_ceil(count)).collect();
    let write_part = |part: usize| {
        let (mut tables, mut samples) = (CounterTables::new(draft, part), SampleTables::new(draft, part));
        let each = parts[part].iter().map(|process| {
            write_process(job, process, &mut tables, &mut samples)
                .inspect(|_| progress.inc(process.file.len * workers.size() as u64))
        });
        let counted = each.collect::<Result<Vec<_>>>()?;
        tables.finish()?;
        samples.finish()?;
        Ok(counted)
    };
    Ok(workers.map(parts.len(), write_part)?.into_iter().flatten().collect())
}

fn write_process(
    job: &Job,
    process: &Process,
    tables: &mut CounterTables,
    samples: &mut SampleTables,
) -> Result<CounterSummary> {
    let (counted, open_call_time, peers) = Default::default();
    let mut reader =
        CounterReader { process, tables, counted, last_end_ns: 0, open_call_time, peers, is_past_hole: false };
    let mut read = |file: &RecordingFile, gpus: &GpuView, gives_usage: bool| {
        let mut samples = SampleReader::new(job, process, gpus, samples);
        let damage = file.records(&[Kind::Counters, Kind::Node], |record| {
            match record {
                Record::Interval(interval) => reader.interval(&interval)?,
                Record::Traffic(traffic) => reader.traffic(&traffic)?,
                Record::Losses(losses) => reader.counted.losses = losses,
                Record::Clock { at_ns, unix_ns } => {
                    reader.counted.wall_clock = Some((unix_ns, process.clock.at(at_ns)))
                }
                Record::Usage { .. } | Record::Affinity(_) if !gives_usage => {}
                record => samples.take(record)?,
            }
            Ok(())
        })?;
        samples.finish().map(|()| damage.bytes)
    };
    let mut damaged_bytes = read(&process.file, &process.gpus, process.watchers.iter().all(|it| !it.is_own))?;
    for watcher in &process.watchers {
        damaged_bytes += read(&watcher.file, &watcher.gpus, watcher.is_own)?;
    }
    reader.open_call_time.finish().try_for_each(|row| reader.tables.counters.push(row))?;
    Ok(CounterSummary { damaged_bytes, ..reader.counted })
}

struct CounterReader<'a> {
    process: &'a Process,
    tables: &'a mut CounterTables,
    counted: CounterSummary,
    last_end_ns: u64,
    open_call_time: OpenCallTime,
    peers: FxHashMap<u32, PeerTotals>,
    /// In an excerpt. From there on, the first totals of a peer only say where they stood.
    is_past_hole: bool,
}

impl CounterReader<'_> {
    fn interval(&mut self, interval: &Interval) -> Result<()> {
        self.functions(interval)?;
        let Process { id: process, ref ids, ref clock, world, .. } = *self.process;
        let (start_ns, end_ns) = clock.span(interval.span);
        let before_end = |ago_ns: u64| clock.at(interval.span.end_ns.saturating_sub(ago_ns));
        let times = |mark: &Landmark| (before_end(mark.ago_ns.saturating_add(mark.length_ns)), before_end(mark.ago_ns));
        let out = &mut *self.tables;

        self.counted.is_annotated |= !interval.regions.is_empty() || !interval.steps.is_empty();
        self.counted.has_steps |= !interval.steps.is_empty();
        self.counted.unfinished_since_ns = interval.open_calls.iter().map(|call| before_end(call.elapsed_ns)).min();
        for call in &interval.open_calls {
            if ids.function(call.function).name.0 == "MPI_Finalize" {
                self.counted.finalizing_since_ns = Some(before_end(call.elapsed_ns));
            }
            out.open_calls.push(tables::OpenCall {
                process,
                thread: call.thread,
                at_ns: end_ns,
                since_ns: before_end(call.elapsed_ns),
                function: ids.function(call.function).name,
                site: ids.site(call.site),
                communicator: ids.communicator(call.communicator),
                peer: call.peer.and_then(|peer| world.process(peer)),
                sequence: call.sequence,
            })?;
        }
        for count in &interval.collectives {
            let Some(communicator) = ids.communicator(count.communicator) else { continue };
            let function = ids.function(count.function).name;
            out.collectives.push(tables::CollectiveCounter {
                process,
                start_ns,
                end_ns,
                communicator,
                function,
                calls: count.durations.iter().map(|&(_, calls)| calls).sum(),
                time_ns: count.time_ns,
                shortest_ns: count.shortest_ns,
                last_sequence: count.last_sequence,
            })?;
            for &(class, calls) in &count.durations {
                let min_ns = class_floor(class).saturating_mul(1000);
                out.durations.push(tables::CollectiveDuration {
                    process,
                    end_ns,
                    communicator,
                    function,
                    min_ns,
                    calls,
                })?;
            }
        }
        for mark in &interval.landmarks {
            let Some(communicator) = ids.communicator(mark.communicator) else { continue };
            let ((start_ns, end_ns), function) = (times(mark), ids.function(mark.function).name);
            out.landmarks.push(tables::Landmark {
                process,
                communicator,
                sequence: mark.sequence,
                function,
                start_ns,
                end_ns,
            })?;
        }
        for mark in &interval.steps {
            let (start_ns, end_ns) = times(mark);
            out.steps.push(tables::Step { process, step: mark.sequence, start_ns, end_ns })?;
        }
        for region in &interval.regions {
            let (name, count, time_ns) = (ids.name(region.name), region.count, region.time_ns);
            out.regions.push(tables::RegionCounter { process, start_ns, end_ns, name, count, time_ns })?;
        }
        for &perfmpi_format::records::ValueSummary { name, count, sum, min, max, last } in &interval.values {
            let name = ids.name(name);
            out.values.push(tables::ValueCounter { process, start_ns, end_ns, name, count, sum, min, max, last })?;
        }
        let Some(live) = interval.handles else { return Ok(()) };
        out.handles.push(tables::Handles {
            process,
            at_ns: end_ns,
            requests: live.requests,
            pending_receives: live.pending_receives,
            requests_freed: live.requests_freed,
            receives_cancelled: live.receives_cancelled,
            communicators: live.communicators,
            datatypes: live.datatypes,
            windows: live.windows,
            files: live.files,
        })
    }

    fn functions(&mut self, interval: &Interval) -> Result<()> {
        let last_end_ns = std::mem::replace(&mut self.last_end_ns, interval.span.end_ns);
        let after_lost_frame = last_end_ns != interval.span.start_ns();
        if after_lost_frame && last_end_ns > 0 && self.process.file.has_hole {
            self.peers.clear();
            self.is_past_hole = true;
        }
        let (Process { id: process, ids, clock, .. }, mut rows) = (self.process, Rows::new());
        let (start_ns, end_ns) = clock.span(interval.span);
        let blank = |function: u16| tables::Counter {
            process: *process,
            start_ns,
            end_ns,
            function: ids.function(function).name,
            ..Default::default()
        };
        for count in &interval.functions {
            let FunctionCount { function, calls, empty_polls, time_ns, shortest_ns, bytes_sent, bytes_received } =
                *count;
            let row = tables::Counter {
                calls,
                empty_polls,
                time_ns,
                shortest_ns,
                bytes_sent,
                bytes_received,
                ..blank(function)
            };
            rows.insert(function, (row, 0));
        }
        for call in &interval.open_calls {
            let (row, open_ns) = rows.entry(call.function).or_insert_with(|| (blank(call.function), 0));
            // `MPI_Abort` is counted while it is still open. Older recorders did so with all that start or end MPI.
            if row.calls == 0 || ids.function(call.function).class != CallClass::Lifecycle {
                *open_ns += call.elapsed_ns;
            }
        }
        if after_lost_frame {
            self.open_call_time.restart(&rows, interval.span.length_ns);
        }
        self.counted.calls += rows.values().map(|(row, _)| row.calls).sum::<u64>();
        self.open_call_time.next(rows).try_for_each(|row| self.tables.counters.push(row))
    }

    fn traffic(&mut self, traffic: &Traffic) -> Result<()> {
        let Process { id: process, ref ids, ref clock, world, .. } = *self.process;
        let (start_ns, end_ns) = clock.span(traffic.span);
        self.counted.traffic_until_ns = end_ns;
        for now in &traffic.peers {
            let Some(peer) = world.process(now.peer) else { continue };
            let before = self.peers.insert(peer, *now).or(self.is_past_hole.then_some(*now)).unwrap_or_default();
            let rise = |field: fn(&PeerTotals) -> u64| field(now).saturating_sub(field(&before));
            self.tables.pairs.push(tables::Pair {
                process,
                peer,
                start_ns,
                end_ns,
                messages_sent: rise(|totals| totals.messages_sent),
                bytes_sent: rise(|totals| totals.bytes_sent),
                messages_received: rise(|totals| totals.messages_received),
                bytes_received: rise(|totals| totals.bytes_received),
                blocked_ns: rise(|totals| totals.blocked_us).saturating_mul(1000),
            })?;
        }
        traffic.sizes.iter().try_for_each(|size| {
            self.tables.sizes.push(tables::Size {
                process,
                start_ns,
                end_ns,
                function: ids.function(size.function).name,
                min_bytes: class_floor(size.class),
                calls: size.calls,
                shortest_ns: size.shortest_ns,
                messages: size.messages,
            })
        })
    }
}
