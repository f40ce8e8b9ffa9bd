//! Reads the counters of all threads once an interval.

use std::collections::BTreeMap;

use perfmpi_format::detail::peer;
use perfmpi_format::readings::Handles;
use perfmpi_format::records::{FunctionCount, Interval, Landmark, OpenCall, RegionCount, Span};
use perfmpi_lockfree::least;
use perfmpi_runtime::threads::lock;

use super::context::Context;
use crate::budget::Pace;
use crate::hot::counters::Tally;
use crate::hot::state::{ThreadState, all_threads};
use crate::shared::sync_points::Mark;

/// Steps are kept one by one until there have been this many.
const WHOLE_STEPS: usize = 50_000;

pub struct Intervals {
    last_ns: u64,
    events: u64,
    handles: Handles,
    last_step: u64,
    steps_kept: usize,
}

impl Intervals {
    pub fn new(start_ns: u64) -> Self {
        Self { last_ns: start_ns, events: 0, handles: Handles::default(), last_step: 0, steps_kept: 0 }
    }

    pub fn collect(&mut self, context: &mut Context) -> (Interval, Pace) {
        let recorder = context.recorder;
        let threads = all_threads();
        let landmarks = recorder.landmarks.take(context.schedule.landmarks(self.last_ns));
        let steps = recorder.steps.take(if self.steps_kept < WHOLE_STEPS { 1024 } else { 1 }, self.last_step);
        self.steps_kept += steps.len();
        self.last_step = steps.iter().map(|step| step.sequence).fold(self.last_step, u64::max);

        let counts = recorder.communicators.take_counts();
        let functions = function_counts(context, &threads);
        let now = context.ticks.advance();
        // Read after the totals and the clock, so that a call that ends meanwhile is at worst counted in the next interval.
        let open: Vec<_> =
            threads.iter().filter_map(|thread| Some((thread.id, thread.counters.open_call.get()?))).collect();

        let mut interval = Interval {
            span: Span::between(std::mem::replace(&mut self.last_ns, now), now),
            functions,
            landmarks: landmarks.iter().map(|mark| landmark(context, now, mark)).collect(),
            steps: steps.iter().map(|mark| landmark(context, now, mark)).collect(),
            handles: self.changed_handles(context),
            ..Interval::default()
        };
        for (thread, call) in open {
            interval.open_calls.push(OpenCall {
                thread,
                function: context.function(call.function),
                site: context.site(call.site),
                elapsed_ns: now.saturating_sub(context.ticks.time_ns(call.start)),
                communicator: call.communicator,
                peer: peer::rank(call.peer),
                sequence: (call.sequence != 0).then_some(call.sequence),
            });
        }
        let mut pace = Pace::default();
        for (members, mut count) in counts {
            let calls: u64 = count.durations.iter().map(|&(_, calls)| calls).sum();
            *pace.collectives.entry(members).or_default() += calls;
            count.time_ns = context.ticks.length_ns(count.time_ns);
            count.shortest_ns = count.shortest_ns.map(|ticks| context.ticks.length_ns(ticks));
            interval.collectives.push(count);
        }
        for thread in &threads {
            let annotations = std::mem::take(&mut *lock(&thread.annotations));
            interval.values.extend(annotations.values.into_values());
            for (name, total) in annotations.regions {
                let time_ns = context.ticks.length_ns(total.ticks);
                interval.regions.push(RegionCount { name: name.into(), count: total.count, time_ns });
            }
        }
        let events = threads.iter().map(|thread| thread.events.load(std::sync::atomic::Ordering::Relaxed)).sum();
        pace.events = events - std::mem::replace(&mut self.events, events);
        (interval, pace)
    }

    fn changed_handles(&mut self, context: &Context) -> Option<Handles> {
        let tallied = |tally| Some(context.tallied(tally));
        let handles = Handles {
            requests: tallied(Tally::Requests),
            pending_receives: tallied(Tally::PendingReceives),
            requests_freed: tallied(Tally::RequestsFreed),
            receives_cancelled: tallied(Tally::ReceivesCancelled),
            communicators: tallied(Tally::Communicators),
            datatypes: tallied(Tally::Datatypes),
            windows: tallied(Tally::Windows),
            files: tallied(Tally::Files),
        };
        (std::mem::replace(&mut self.handles, handles) != handles).then_some(handles)
    }
}

fn function_counts(context: &mut Context, threads: &[&ThreadState]) -> Vec<FunctionCount> {
    let mut counts: BTreeMap<u16, FunctionCount> = BTreeMap::new();
    for (id, counters) in threads.iter().flat_map(|thread| thread.counters.functions.used()) {
        let count = counts.entry(id as u16).or_default();
        let empty_polls = counters.empty_polls.take();
        count.calls += counters.calls.take() + empty_polls;
        count.empty_polls += empty_polls;
        count.time_ns += context.ticks.length_ns(counters.ticks.take());
        count.shortest_ns =
            least(count.shortest_ns, counters.shortest.take().map(|ticks| context.ticks.length_ns(ticks)));
        count.bytes_sent += counters.bytes_sent.take();
        count.bytes_received += counters.bytes_received.take();
    }
    let changed = counts.into_iter().filter(|(_, count)| *count != FunctionCount::default());
    changed.map(|(id, count)| FunctionCount { function: context.function(id), ..count }).collect()
}

fn landmark(context: &Context, now: u64, mark: &Mark) -> Landmark {
    let span = context.span(mark.start, mark.end);
    let Mark { communicator, function, sequence, .. } = *mark;
    Landmark { communicator, function, sequence, ago_ns: now.saturating_sub(span.end_ns), length_ns: span.length_ns }
}
