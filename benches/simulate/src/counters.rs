//! A simulated rank's counters. Calls and bytes are exact, by whole steps; times are scaled up from a few steps.

use std::collections::BTreeMap;
use std::ops::Range;

use perfmpi_format::records::{
    CollectiveCount, FunctionCount, Interval, OpenCall, PeerTotals, SizeCount, Span, SyncPoint, Traffic, log_class,
};

use crate::program::{ALLREDUCE, FUNCTIONS, Fault, HALO_BYTES, Program, SMALL_BYTES, WAITALL, WORLD, noise};

const TIMED_STEPS: u64 = 16;

#[derive(Clone, Copy)]
pub struct Counters<'a> {
    pub program: &'a Program,
    pub rank: u32,
}

impl Counters<'_> {
    /// For an interval that ends at the true time `now_ns`, and has at most so many `sync_points`.
    pub fn interval(&self, span: Span, now_ns: u64, steps: Range<u64>, sync_points: u64) -> Interval {
        let Self { program, rank } = *self;
        let calls = steps.end - steps.start;
        let mut interval = Interval { span, ..Interval::default() };
        if calls == 0 {
            return interval;
        }
        let timed: Vec<_> = steps.clone().take(TIMED_STEPS as usize).map(|step| program.times(rank, step)).collect();
        for call in 0..FUNCTIONS.len() {
            let lengths = || timed.iter().map(|times| times[call].1 - times[call].0);
            let function = call as u16;
            let (sent, received) = program.bytes(rank, call);
            let time_ns = lengths().sum::<u64>() * calls / timed.len() as u64;
            let shortest_ns = lengths().min();
            let bytes_sent = calls * sent;
            let bytes_received = calls * received;
            let count =
                FunctionCount { function, calls, empty_polls: 0, time_ns, shortest_ns, bytes_sent, bytes_received };
            interval.functions.push(count);
            if call >= ALLREDUCE {
                let mut durations: BTreeMap<u8, u64> = BTreeMap::new();
                for (at, length) in (0..).zip(lengths()) {
                    *durations.entry(log_class(length / 1000)).or_default() += (calls + at) / timed.len() as u64;
                }
                let last_sequence = program.sequence(steps.end - 1, call);
                let durations = durations.into_iter().collect();
                let count =
                    CollectiveCount { communicator: WORLD, function, last_sequence, time_ns, shortest_ns, durations };
                interval.collectives.push(count);
            }
        }
        let stride = calls.div_ceil(sync_points).next_power_of_two();
        for step in (steps.start.next_multiple_of(stride)..steps.end).step_by(stride as usize) {
            let (start, end) = program.times(rank, step)[ALLREDUCE];
            let sequence = program.sequence(step, ALLREDUCE);
            let function = ALLREDUCE as u16;
            let ago_ns = now_ns - end;
            let length_ns = end - start;
            interval.sync_points.push(SyncPoint { communicator: WORLD, function, sequence, ago_ns, length_ns });
        }
        let in_progress =
            (0..).zip(program.times(rank, steps.end)).find(|(_, (start, end))| (*start..*end).contains(&now_ns));
        interval.open_calls.extend(in_progress.map(|(function, (start, _))| OpenCall {
            thread: 0,
            function,
            site: u32::from(function) + 1,
            elapsed_ns: now_ns - start,
            communicator: WORLD,
            peer: None,
            number: None,
        }));
        interval
    }

    pub fn traffic(&self, span: Span, steps: Range<u64>) -> Traffic {
        let Self { program, rank } = *self;
        let mut peers: BTreeMap<u32, PeerTotals> = BTreeMap::new();
        let mut exchange = |distance, messages: u64, bytes: u64| {
            let to = peers.entry(program.ahead(rank, distance)).or_default();
            to.messages_sent += messages;
            to.bytes_sent += messages * bytes;
            let from = peers.entry(program.behind(rank, distance)).or_default();
            from.messages_received += messages;
            from.bytes_received += messages * bytes;
            from.blocked_us +=
                messages * (10 + noise(rank, distance, 7, 10)) + noise(rank, messages ^ distance << 24, 8, 10);
        };
        exchange(1, steps.end, SMALL_BYTES);
        for distance in 1..=program.distances {
            exchange(distance, (steps.end + program.distances - distance) / program.distances, HALO_BYTES);
        }
        if program.fault == Fault::MessageBacklog && rank == program.slow_rank() {
            peers.entry(0).or_default().messages_sent += steps.end.saturating_sub(program.steps / 2) / 10;
        }
        let is_network_slow = program.fault == Fault::Network && program.is_slowed(steps.start);
        let size = |(call, (start, end)): (usize, (u64, u64))| {
            let (sent, received) = program.bytes(rank, call);
            let calls = steps.end - steps.start;
            let bytes = [0, sent, 2 * HALO_BYTES, sent + received].get(call).copied().unwrap_or(SMALL_BYTES);
            let messages = if sent > 0 && call < ALLREDUCE { calls } else { 0 };
            let unhindered_ns = if call == WAITALL { 10_000 } else { 3000 };
            let shortest_ns =
                Some((end - start).min(if is_network_slow && call == ALLREDUCE { u64::MAX } else { unhindered_ns }));
            SizeCount { function: call as u16, class: log_class(bytes), calls, shortest_ns, messages }
        };
        Traffic {
            span,
            peers: peers.into_iter().map(|(peer, totals)| PeerTotals { peer, ..totals }).collect(),
            sizes: program.times(rank, steps.start).into_iter().enumerate().map(size).collect(),
        }
    }
}
