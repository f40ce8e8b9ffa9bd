//! Goes through each track in order of time, and makes its events and the states that tile it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use perfmpi_dataset::Span;
use perfmpi_paraver::numbers::{self as n, own, state};

use super::labels::Labels;
use super::lines::{Event, Lines};
use crate::cut::{Communicators, Cut};
use crate::timeline::{Arrow, ArrowKind, Item, Items, KernelKind, Legend, MpiCall, Slice, SliceKind};
use crate::track::{Row, Track};

/// Where states overlap, the later of these shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    NotCreated,
    Life,
    Gap,
    RuntimeOrCopy,
    CallOrKernel,
}

pub struct TrackWriter<'a, 'b> {
    cut: &'a Cut<'a>,
    legend: &'a Legend,
    communicators: &'a Communicators,
    has_counters: bool,
    labels: &'a mut Labels,
    lines: &'a mut Lines<'b>,
    track: Track,
    /// The states are written up to here.
    cursor_ns: i64,
    /// The priority, the start, the end and the state of what is under way. The first of them shows.
    states: BinaryHeap<(Priority, i64, i64, u32)>,
    /// When slices end, the last to begin first, with their types.
    ends: BinaryHeap<Reverse<(i64, Reverse<u64>, u32)>>,
    slices: u64,
    /// The ends of the open regions, for each type that they can have.
    regions: Vec<Vec<i64>>,
}

impl<'a, 'b> TrackWriter<'a, 'b> {
    pub fn write_all(
        cut: &'a Cut,
        legend: &'a Legend,
        communicators: &'a Communicators,
        has_counters: bool,
        items: Items,
        labels: &'a mut Labels,
        lines: &'a mut Lines<'b>,
    ) -> Result<()> {
        let mut writer = Self {
            cut,
            legend,
            communicators,
            has_counters,
            labels,
            lines,
            track: items.tracks[0],
            cursor_ns: 0,
            states: BinaryHeap::new(),
            ends: BinaryHeap::new(),
            slices: 0,
            regions: Vec::new(),
        };
        let mut next = 0;
        let mut go_on_to = |writer: &mut Self, number: usize| {
            for at in std::mem::replace(&mut next, number + 1)..=number {
                writer.advance(if at > 0 { legend.span.1 } else { i64::MIN });
                if let Some(&track) = items.tracks.all.get(at) {
                    writer.begin(track);
                }
            }
        };
        items.sorted.drain(|(track, at_ns, _), item| {
            go_on_to(&mut writer, track as usize);
            writer.take(at_ns, item);
            Ok(())
        })?;
        go_on_to(&mut writer, items.tracks.all.len());
        Ok(())
    }

    fn begin(&mut self, track: Track) {
        self.track = track;
        self.cursor_ns = self.legend.span.0;
        self.states.clear();
        self.regions.clear();
        self.hold(Priority::NotCreated, self.legend.span, state::NOT_CREATED);
        let Some(life) = self.cut.life(track.member) else { return };
        // Nothing says what the other threads do between their calls.
        let is_main = track.row == Row::Thread(0);
        self.hold(Priority::Life, life, if is_main { state::RUNNING } else { state::IDLE });
        if is_main {
            let pid = self.cut.members[track.member as usize].pid.map(|pid| (n::PROCESS_ID, pid.into()));
            self.lines.events(track, life.0, [(n::APPLICATION, 1)].into_iter().chain(pid));
            self.lines.events(track, life.1, [(n::APPLICATION, 0)]);
        }
    }

    fn hold(&mut self, priority: Priority, (start_ns, end_ns): Span, state: u32) {
        self.states.push((priority, start_ns, end_ns, state));
    }

    /// Writes the states up to `to_ns`.
    fn write_states(&mut self, to_ns: i64) {
        while self.cursor_ns < to_ns {
            let Some(&(priority, start_ns, end_ns, state)) = self.states.peek() else { return };
            if end_ns <= self.cursor_ns {
                self.states.pop();
                continue;
            }
            // Only the life is known before it begins.
            let (until_ns, state) = if priority == Priority::Life && start_ns > self.cursor_ns {
                (start_ns, state::NOT_CREATED)
            } else {
                (end_ns, state)
            };
            self.lines.state(self.track, (self.cursor_ns, until_ns.min(to_ns)), state);
            self.cursor_ns = until_ns.min(to_ns);
        }
    }

    fn write_ends(&mut self, to_ns: i64) {
        while let Some(Reverse((end_ns, _, kind))) = self.ends.peek().copied().filter(|end| end.0.0 <= to_ns) {
            self.ends.pop();
            self.lines.events(self.track, end_ns, [(kind, 0)]);
        }
    }

    fn advance(&mut self, to_ns: i64) {
        self.write_states(to_ns);
        self.write_ends(to_ns);
    }

    fn take(&mut self, at_ns: i64, item: Item) {
        match item {
            Item::Slice(slice) => self.slice(&slice),
            Item::Leaves(Arrow { from, to, kind, .. }) => match kind {
                ArrowKind::Message { tag, bytes, posted_ns, left_ns, .. } => {
                    self.lines.message((from.0, [from.1, left_ns]), (to.0, [posted_ns, to.1]), bytes, tag.into())
                }
                ArrowKind::Launch { is_copy } => {
                    let tag = if is_copy { n::COPY_LAUNCH_TAG } else { n::KERNEL_LAUNCH_TAG };
                    self.lines.message((from.0, [from.1; 2]), (to.0, [to.1; 2]), 0, tag);
                }
            },
            Item::CounterValue(series, value) => {
                self.lines.events(self.track, at_ns, [self.labels.counter_value(series, value)])
            }
            Item::Step { number, length_ns } => {
                self.lines.events(self.track, at_ns, [(own::STEP, number as i64), (own::STEP_LENGTH, length_ns)])
            }
            Item::Arrived(_) | Item::Launched(_) => {}
        }
    }

    fn slice(&mut self, slice: &Slice) {
        let &Slice { start_ns, end_ns, what, .. } = slice;
        let name = self.legend.name(slice);
        let numbered = |kind: u32, value: Option<u64>| value.map(|value| (kind, value as i64));
        let mut events = Vec::with_capacity(12);
        let shown = match what {
            SliceKind::Mpi(call) => {
                let style = self.labels.function(name);
                events.push(style.event);
                self.describe(&call, style.state, &mut events);
                Some((Priority::CallOrKernel, style.state))
            }
            SliceKind::Runtime { is_openacc, correlation } => {
                events.push(self.labels.event(if is_openacc { *n::OPENACC.start() } else { n::CUDA_CALL }, name));
                events.extend(numbered(n::CORRELATION, correlation));
                let states = [("ynchronize", state::SYNCHRONISATION), ("Memcpy", state::MEMORY_TRANSFER)];
                let found = states.into_iter().find(|(word, _)| name.0.contains(word));
                Some((Priority::RuntimeOrCopy, found.map_or(state::OTHER, |(_, state)| state)))
            }
            SliceKind::Region { is_loose } => {
                let kind = self.type_of_region(slice, is_loose);
                events.push(self.labels.event(kind, name));
                None
            }
            SliceKind::Kernel { kind, correlation, geometry } => {
                let (kind, state) = match kind {
                    KernelKind::Compute => (n::KERNEL, state::RUNNING),
                    KernelKind::Nccl => (n::NCCL_KERNEL, state::COLLECTIVE),
                    KernelKind::Graph => (n::GRAPH, state::RUNNING),
                };
                events.push(self.labels.event(kind, name));
                events.extend(
                    n::GEOMETRY
                        .zip(geometry)
                        .chain([(n::CORRELATION, correlation)])
                        .filter_map(|(kind, value)| numbered(kind, value)),
                );
                Some((Priority::CallOrKernel, state))
            }
            SliceKind::Copy { bytes, correlation } => {
                events.push(self.labels.event(n::COPY, name));
                events.extend(numbered(n::COPY_BYTES, bytes).into_iter().chain(numbered(n::CORRELATION, correlation)));
                Some((Priority::RuntimeOrCopy, state::MEMORY_TRANSFER))
            }
            SliceKind::Gap => Some((Priority::Gap, state::NOT_TRACED)),
        };
        if let Some((priority, state)) = shown {
            self.write_states(start_ns);
            self.hold(priority, (start_ns, end_ns), state);
        }
        if let Some(&(kind, _)) = events.first() {
            self.write_ends(start_ns);
            self.lines.events(self.track, start_ns, events);
            self.slices += 1;
            self.ends.push(Reverse((end_ns, Reverse(self.slices), kind)));
        }
    }

    fn describe(&mut self, call: &MpiCall, state: u32, events: &mut Vec<Event>) {
        let sent = call.bytes_sent as i64;
        let received = call.bytes_received.unwrap_or(0) as i64;
        let communicator =
            self.communicators.number(call.communicator).map(|number| (n::COMMUNICATOR, i64::from(number) + 1));
        if state == state::COLLECTIVE {
            events.extend([(n::COLLECTIVE_SENT, sent), (n::COLLECTIVE_RECEIVED, received)]);
            events.extend(communicator);
            if call.peer.and_then(|root| self.cut.member(root)) == Some(self.track.member) {
                events.push((n::IS_ROOT, 1));
            }
        } else {
            // The messages give the sizes too, where they are all there.
            if self.has_counters || !has_messages(call, state) {
                let sizes = [(own::SENT, sent), (own::RECEIVED, received)];
                events.extend(sizes.into_iter().filter(|&(_, bytes)| bytes > 0));
            }
            events.extend(communicator.filter(|_| call.sequence.is_some()));
        }
        events.extend(call.sequence.map(|sequence| (own::SEQUENCE, sequence as i64)));
        events.extend(call.polls.map(|polls| (own::CALLS, polls as i64)));
        if let Some(site) = call.site {
            events.extend(self.labels.callers(site));
        }
    }

    /// Those of one type must nest. Past the last type they do not, and Paraver shows their ends in the wrong order.
    fn type_of_region(&mut self, slice: &Slice, is_loose: bool) -> u32 {
        for open in &mut self.regions {
            open.truncate(open.partition_point(|&end_ns| end_ns > slice.start_ns));
        }
        let fits = |lane: &usize| {
            self.regions.get(*lane).and_then(|open| open.last()).is_none_or(|&end_ns| slice.end_ns <= end_ns)
        };
        let lane = (usize::from(is_loose)..=own::OVERLAPPING_RANGES.len()).find(fits);
        if let Some(lane) = lane {
            self.regions.resize_with(self.regions.len().max(lane + 1), Vec::new);
            self.regions[lane].push(slice.end_ns);
        }
        match lane {
            Some(0) => n::RANGE,
            Some(1) => n::LOOSE_RANGE,
            _ => own::OVERLAPPING_RANGES.start + lane.unwrap_or(own::OVERLAPPING_RANGES.len() + 1) as u32 - 2,
        }
    }
}

fn has_messages(call: &MpiCall, state: u32) -> bool {
    match state {
        state::SEND | state::RECEIVE | state::IMMEDIATE_SEND | state::IMMEDIATE_RECEIVE => call.peer.is_some(),
        _ => state == state::SEND_RECEIVE,
    }
}
