//! Everything that a diagnosis compares, by rank and stretch of time. It comes from counters and samples alone, so a
//! week's history is as complete as a minute's.

pub mod grid;
pub mod machines;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use perfmpi_dataset::{ByAddress, CallClass, Name, ThreadState, tables};
use rustc_hash::FxHashMap;

use self::grid::{Grid, columns};
use self::machines::Machines;
use crate::axis::{Axis, seconds};
use crate::scope::{Role, Scope};

/// Counters are read no more often by default.
const SHORTEST_BIN_NS: i64 = 250_000_000;
const MOST_BINS: usize = 240;
const FEWEST_BINS: usize = 48;
const MOST_CELLS: usize = 200_000;

/// A thread that is in MPI for this share of the time, beside the first, hides the first one's work from the counters.
const LISTENING: f64 = 0.2;

columns! {
    /// Of the calls. Times are in seconds.
    Calls {
        Alive,
        Mpi,
        Outside,
        /// Without the empty polls.
        Count,
        EmptyPolls,
        Sends,
        BytesSent,
    }
}

columns! {
    /// Of the samples. Times are in seconds, and of the main thread unless named otherwise. A level is summed over time.
    Used {
        Sampled,
        Cpu,
        RunDelay,
        Asleep,
        /// Neither it nor another thread of its process ran.
        OnNoCore,
        /// Of all threads.
        SystemCpu,
        ThreadsCpu,
        ThreadsRunDelay,
        ChildrenCpu,
        IoBytes,
        MajorFaults,
        Throttled,
        Resident,
        ChildrenResident,
        Swapped,
        Threads,
        /// From stack samples, like the next five.
        SeenOutside,
        OtherThreadsInMpi,
        Collecting,
        OnFile,
        InPageFault,
        SeenAsleep,
        /// The number of probes of the processor, and the logarithms of their times.
        Probes,
        LogOfProbes,
        /// Levels over the time that the rank is alive, like the next six.
        Requests,
        PendingReceives,
        Communicators,
        Datatypes,
        Windows,
        Files,
        /// Receives that were freed before they completed, whose messages are never counted.
        RequestsFreed,
        /// Messages that were sent to it.
        Inbound,
        Received,
    }
}

/// One function, over all ranks.
pub struct FunctionHistory {
    /// By bin, like the next two.
    pub calls: Vec<f64>,
    pub time_s: Vec<f64>,
    pub bytes_sent: Vec<f64>,
    /// By row: its calls, and the number of intervals that had any.
    pub by_row: Vec<(f64, u64)>,
}

pub struct History {
    pub axis: Axis,
    pub calls: Grid<Calls>,
    pub used: Grid<Used>,
    pub functions: BTreeMap<Name, FunctionHistory>,
    /// By row: when its affinity changed, and to what.
    pub affinities: Vec<Vec<(i64, Name)>>,
    /// By row.
    pub quota_cores: Vec<Option<f64>>,
    /// Up to when every rank's counters of pairs go, and the longest interval that they have.
    pub pairs_until_ns: i64,
    pub pairs_interval_ns: i64,
    pub machines: Machines,
}

impl History {
    pub fn read(scope: &Scope) -> Result<Self> {
        let (span, rows) = (scope.axis.span, scope.members.len());
        let most_bins = (MOST_CELLS / rows).clamp(FEWEST_BINS, MOST_BINS);
        let axis = Axis::even(span, (((span.1 - span.0) / SHORTEST_BIN_NS) as usize).clamp(1, most_bins));
        let mut history = Self {
            calls: Grid::new(&axis, rows),
            used: Grid::new(&axis, rows),
            functions: BTreeMap::new(),
            affinities: vec![Vec::new(); rows],
            quota_cores: vec![None; rows],
            pairs_until_ns: i64::MAX,
            pairs_interval_ns: 0,
            machines: Machines::read(scope, &axis)?,
            axis,
        };
        history.read_counters(scope)?;
        history.read_usage(scope)?;
        history.read_stacks(scope)?;
        history.read_probes(scope)?;
        history.read_handles(scope)?;
        history.read_pairs(scope)?;
        history.find_time_outside(scope);
        Ok(history)
    }

    pub fn all_bins(&self) -> Range<usize> {
        0..self.axis.bins
    }

    fn read_counters(&mut self, scope: &Scope) -> Result<()> {
        let (bins, rows) = (|| vec![0.0; self.axis.bins], scope.members.len());
        let mut functions: FxHashMap<ByAddress, (Role, bool, FunctionHistory)> = FxHashMap::default();
        scope.inside().scan(|counter: &tables::CounterAmounts| {
            let Some(row) = scope.row(counter.process) else { return };
            let (role, is_send, function) = functions.entry(ByAddress(counter.function)).or_insert_with(|| {
                let is_send =
                    matches!(scope.function(counter.function).class, CallClass::Send | CallClass::SendReceive);
                let (calls, time_s, bytes_sent, by_row) = (bins(), bins(), bins(), vec![(0.0, 0); rows]);
                (scope.role(counter.function), is_send, FunctionHistory { calls, time_s, bytes_sent, by_row })
            });
            if *role == Role::Lifecycle {
                return;
            }
            let span = scope.within_life(row, (counter.start_ns, counter.end_ns));
            let calls = counter.calls.saturating_sub(counter.empty_polls) as f64;
            let (time_s, bytes) = (seconds(counter.time_ns), counter.bytes_sent as f64);
            self.calls.add(
                row,
                span,
                [
                    (Calls::Mpi, time_s),
                    (Calls::Count, calls),
                    (Calls::EmptyPolls, counter.empty_polls as f64),
                    (Calls::Sends, if *is_send { calls } else { 0.0 }),
                    (Calls::BytesSent, bytes),
                ],
            );
            for (bin, share) in self.axis.spread(span) {
                function.calls[bin] += calls * share;
                function.time_s[bin] += time_s * share;
                function.bytes_sent[bin] += bytes * share;
                function.by_row[row].0 += calls * share;
            }
            function.by_row[row].1 += u64::from(calls > 0.0 && self.axis.share(span) > 0.0);
        })?;
        let within_the_run = functions.into_iter().filter(|(_, (role, ..))| *role != Role::Lifecycle);
        self.functions = within_the_run.map(|(function, (.., history))| (function.0, history)).collect();
        Ok(())
    }

    fn read_usage(&mut self, scope: &Scope) -> Result<()> {
        scope.inside().scan(|sample: &tables::ProcessSample| {
            let Some(row) = scope.row(sample.process) else { return };
            let (span, length_s) = ((sample.start_ns, sample.end_ns), seconds(sample.end_ns - sample.start_ns));
            let number = |count: Option<u64>| count.map(|count| count as f64);
            let level = |count: Option<u64>| number(count).map(|count| count * length_s);
            let all_cpu_s =
                sample.cpu_user_ns.zip(sample.cpu_system_ns).map(|(user, system)| seconds(user) + seconds(system));
            if sample.children {
                let readings = [(Used::ChildrenCpu, all_cpu_s), (Used::ChildrenResident, level(sample.resident_bytes))];
                return self.used.add_readings(row, span, readings);
            }
            if let Some(all_cpu_s) = all_cpu_s {
                self.used.add_readings(
                    row,
                    span,
                    split_time(sample, all_cpu_s).map(|(used, time_s)| (used, Some(time_s))),
                );
            }
            let io_bytes = number(sample.read_bytes).zip(number(sample.written_bytes));
            self.used.add_readings(
                row,
                span,
                [
                    (Used::Sampled, Some(length_s)),
                    (Used::RunDelay, sample.run_delay_ns.map(seconds)),
                    (Used::SystemCpu, sample.cpu_system_ns.map(seconds)),
                    (Used::ThreadsRunDelay, sample.other_threads_run_delay_ns.map(seconds)),
                    (Used::IoBytes, io_bytes.map(|(read, written)| read + written)),
                    (Used::MajorFaults, number(sample.major_faults)),
                    // The cgroup is read only while the main thread lacks a core, without which it is not throttled.
                    (
                        Used::Throttled,
                        sample.cgroup_throttled.or(sample.run_delay_ns.and(Some(0.0))).map(|share| share * length_s),
                    ),
                    (Used::Resident, level(sample.resident_bytes)),
                    (Used::Swapped, level(sample.swapped_bytes)),
                    (Used::Threads, level(sample.threads)),
                ],
            );
            self.quota_cores[row] = sample.cgroup_quota_cores.or(self.quota_cores[row]);
            let affinities = &mut self.affinities[row];
            let changed = sample.affinity.filter(|&now| affinities.last().is_none_or(|last| last.1 != now));
            affinities.extend(changed.map(|now| (sample.end_ns, now)));
        })
    }

    fn read_stacks(&mut self, scope: &Scope) -> Result<()> {
        scope.inside().scan(|sample: &tables::StackSample| {
            let Some(row) = scope.row(sample.process) else { return };
            let (at, weight_s) = ((sample.at_ns, sample.at_ns), seconds(sample.weight_ns));
            let when = |holds: bool| if holds { weight_s } else { 0.0 };
            let in_state = |state| when(sample.state == Some(state));
            if sample.thread == 0 {
                let collecting =
                    sample.collecting.map(|is_collecting| when(is_collecting && sample.function.is_none()));
                self.used.add_readings(row, at, [(Used::Collecting, collecting)]);
            }
            match (sample.thread, sample.function) {
                (0, None) => self.used.add(
                    row,
                    at,
                    [
                        (Used::SeenOutside, weight_s),
                        (Used::OnFile, in_state(ThreadState::File)),
                        (Used::InPageFault, in_state(ThreadState::PageFault)),
                        (Used::SeenAsleep, in_state(ThreadState::Asleep)),
                    ],
                ),
                (1.., Some(_)) => self.used.add(row, at, [(Used::OtherThreadsInMpi, weight_s)]),
                _ => {}
            }
        })
    }

    fn read_probes(&mut self, scope: &Scope) -> Result<()> {
        scope.inside().scan(|call: &tables::CallSample| {
            if let Some(row) = scope.row(call.process).filter(|_| call.probe_ns > 0) {
                self.used.add(
                    row,
                    (call.at_ns, call.at_ns),
                    [(Used::Probes, 1.0), (Used::LogOfProbes, (call.probe_ns as f64).ln())],
                );
            }
        })
    }

    fn read_handles(&mut self, scope: &Scope) -> Result<()> {
        let mut hold = |row: usize, live: &tables::Handles, until_ns: i64| {
            let span = scope.within_life(row, (live.at_ns, until_ns));
            let level = |count: Option<u64>| count.unwrap_or(0) as f64 * seconds(span.1 - span.0);
            self.used.add(
                row,
                span,
                [
                    (Used::Requests, level(live.requests)),
                    (Used::PendingReceives, level(live.pending_receives)),
                    (Used::RequestsFreed, level(live.requests_freed)),
                    (Used::Communicators, level(live.communicators)),
                    (Used::Datatypes, level(live.datatypes)),
                    (Used::Windows, level(live.windows)),
                    (Used::Files, level(live.files)),
                ],
            );
        };
        let mut last: Vec<Option<tables::Handles>> = vec![None; scope.members.len()];
        scope.dataset.scan(|now: &tables::Handles| {
            if let Some((row, before)) = scope.row(now.process).and_then(|row| Some((row, last[row].replace(*now)?))) {
                hold(row, &before, now.at_ns);
            }
        })?;
        last.iter().enumerate().for_each(|(row, live)| live.iter().for_each(|live| hold(row, live, i64::MAX)));
        Ok(())
    }

    fn read_pairs(&mut self, scope: &Scope) -> Result<()> {
        let mut until_ns = vec![None; scope.members.len()];
        scope.inside().scan(|pair: &tables::Pair| {
            let Some((row, peer)) = scope.row(pair.process).zip(scope.row(pair.peer)) else { return };
            let span = scope.within_life(row, (pair.start_ns, pair.end_ns));
            self.used.add(peer, span, [(Used::Inbound, pair.messages_sent as f64)]);
            self.used.add(row, span, [(Used::Received, pair.messages_received as f64)]);
            self.pairs_interval_ns = self.pairs_interval_ns.max(span.1 - span.0);
            until_ns[row] = until_ns[row].max(Some(pair.end_ns));
        })?;
        // The counters of a rank that was cut short may lag by an interval. One that is further behind has gone quiet.
        let cut_short = scope.members.iter().zip(until_ns).filter(|(member, _)| !member.has_left());
        let lagging = cut_short
            .map(|(member, until_ns)| until_ns.unwrap_or(i64::MIN).max(member.life.1 - self.pairs_interval_ns));
        self.pairs_until_ns = lagging.min().unwrap_or(i64::MAX);
        Ok(())
    }

    fn find_time_outside(&mut self, scope: &Scope) {
        for (row, member) in scope.members.iter().enumerate() {
            self.calls.add(row, member.life, [(Calls::Alive, seconds(member.life.1 - member.life.0))]);
            let listening_s = self.used.sum(row, Used::OtherThreadsInMpi, &self.all_bins());
            let has_listener = listening_s > LISTENING * self.calls.sum(row, Calls::Alive, &self.all_bins());
            for bin in self.all_bins() {
                let counted = (self.calls.get(row, Calls::Alive, bin) - self.calls.get(row, Calls::Mpi, bin)).max(0.0);
                let outside_s = if has_listener { self.used.get(row, Used::SeenOutside, bin) } else { counted };
                self.calls.set(row, Calls::Outside, bin, outside_s);
            }
        }
    }

    /// A level in each bin: its sum over time, over the time that it covers.
    pub fn level(&self, row: usize, level: Used, bin: usize) -> Option<f64> {
        let time_s = match level {
            Used::Resident | Used::ChildrenResident | Used::Swapped | Used::Threads => {
                self.used.get(row, Used::Sampled, bin)
            }
            _ => self.calls.get(row, Calls::Alive, bin),
        };
        (time_s > 0.0).then(|| self.used.get(row, level, bin) / time_s)
    }

    pub fn affinity(&self, row: usize, at_ns: i64) -> Option<Name> {
        self.affinities[row].iter().take_while(|(since_ns, _)| *since_ns <= at_ns).last().map(|&(_, cores)| cores)
    }
}

/// Where a sample's time went. Without the run delay, `Asleep` holds the time without a core too.
fn split_time(sample: &tables::ProcessSample, all_cpu_s: f64) -> [(Used, f64); 5] {
    let length_s = seconds(sample.end_ns - sample.start_ns);
    let own_cpu_s = sample.lead_cpu_ns.map_or(all_cpu_s, seconds);
    let cpu_s = sample.main_thread_cpu_ns.map_or(all_cpu_s.min(length_s), seconds);
    [
        (Used::Cpu, cpu_s),
        (Used::Asleep, length_s - cpu_s - sample.run_delay_ns.map_or(0.0, seconds)),
        (Used::OnNoCore, (length_s - own_cpu_s.max(cpu_s)).max(0.0)),
        (Used::ThreadsCpu, own_cpu_s - cpu_s),
        (Used::ChildrenCpu, all_cpu_s - own_cpu_s),
    ]
}
